"""Reads coverage's JSON, and fails unless the tests with no cluster took 90% of the branches in `decide/`."""

import json
import sys

totals = json.load(sys.stdin)["totals"]
share = totals["covered_branches"] / totals["num_branches"]
print(f"tests/unit takes {share:.0%} of the branches in decide/, and must take 90%")
sys.exit(share < 0.9)
