"""`rollout`: pending restarts, a canary first and then in waves."""

import sys
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from typing import Annotated

import typer

from podmend.argocd import tracking
from podmend.cli import options
from podmend.cli.options import Format
from podmend.cli.output import show, words
from podmend.cli.session import Session, check_found, check_matched
from podmend.commands import changes
from podmend.commands.follow import Standing, standing
from podmend.commands.rollout import Rolling, StepStatus
from podmend.commands.selection import Selection, select
from podmend.commands.steps import sizes as step_sizes
from podmend.decide.staleness import causes
from podmend.model.reasons import Reason
from podmend.model.reference import Ref, checked_app
from podmend.model.report import Result
from podmend.model.text import some
from podmend.reconcile.run import EVENT_SECONDS, Outcome, Run

_NO_NEWS = (None, Reason.VERIFYING, Reason.MODE)


def _names(refs: Iterable[Ref]) -> str:
    return some([f"{ref.namespace}/{ref.name}" for ref in refs])


def _proof(min_ready: set[float]) -> str:
    if len(min_ready) > 1:
        return f"stay ready for its min-ready, {min(min_ready):.0f}s to {max(min_ready):.0f}s,"
    return f"stay ready for {max(min_ready):.0f}s" if any(min_ready) else "be ready (--min-ready adds a wait)"


def _announce(chosen: Selection, sizes: list[int], proof: str) -> None:
    members, results = list(chosen.revisions), chosen.outcome.results
    if chosen.enforcing:
        show.say(f"Not in the rollout, since they enforce and restart on their own: {_names(chosen.enforcing)}.")
    if spared := [ref for ref in chosen.batch_jobs if ref in chosen.left_out]:
        show.say(f"Left out, since batch jobs would lose their work: {_names(spared)}. podmend approve restarts one.")
    if lost := [ref for ref in chosen.batch_jobs if ref in chosen.revisions]:
        show.say(f"These batch jobs ask for it themselves, and lose their work: {_names(lost)}.")
    left_out = [ref for ref in chosen.left_out if ref not in spared]
    for ref in left_out[:5]:
        show.say(f"Left out: {ref.namespace}/{ref.name}: {results[ref].message}.")
    if left_out[5:]:
        show.say(f"Also left out: {_names(left_out[5:])}. podmend explain says why, and what would let one through.")
    if chosen.unfinished:
        show.say(f"First it waits for an earlier rollout's restarts: {_names(chosen.unfinished)}.")
    if chosen.repairs:
        show.say(f"First it repairs what needs no restart: {_names(chosen.repairs)}.")
    if not members:
        return
    drifts = [drift for ref in members if (drift := results[ref].drift) and drift.pending]
    edits = dict.fromkeys(causes.describe(drift.causes or (), drift.fields) for drift in drifts)
    going_on = f" It goes on after the first {chosen.begun:,}." if chosen.begun else ""
    show.say(f"Rollout of {words.count(len(members), 'resource')}.{going_on}")
    for edit in list(edits)[:5]:
        show.say(f"  {edit}")
    for number, (start, end) in enumerate(zip((0, *sizes), sizes, strict=False), 1):
        show.say(f"Step {number} ({words.count(end - start, 'pod')}): {_names(members[start:end])}")
    if resized := [ref for ref in members if results[ref].resizes]:
        show.say(f"Resized in place, and not evicted: {_names(resized)}.")
    if left := len(members) - sizes[-1]:
        show.say(f"The steps leave {left:,} pending.")
    show.say(f"Each step must {proof} before the next begins.")
    for ref in [ref for ref in members if _has_news(results[ref])][:5]:
        show.say(f"Note: {ref.namespace}/{ref.name}: {results[ref].message}.")


def _has_news(result: Result) -> bool:
    if result.drift is None:
        return False
    return result.drift.reason not in _NO_NEWS or bool(result.drift.other_reasons)


def _draw(passes: Iterable[StepStatus], sizes: list[int]) -> tuple[StepStatus | None, Outcome]:
    """Says each thing once. Returns the last pass, and all that was done."""
    told, let_through, done, progress = set[str](), set[Ref](), Outcome(), None
    with show.progress("Verified") as advance:
        for progress in passes:
            results = progress.outcome.results
            new = [ref for ref in results if ref not in let_through]
            let_through.update(new if progress.step else ())
            done = Outcome(done.results).merge([progress.outcome])
            verified = progress.verified
            advance(verified, sizes[-1] if sizes else len(results))
            step = f"Step {progress.step} of {len(sizes)}" if progress.step else "Before the first step"
            held = [ref for ref in progress.waiting if ref in results and standing(results[ref]) is Standing.HELD]
            lines = [f"{step}: letting through {_names(sorted(new))}"] if new and progress.step else []
            lines += [f"Waiting for {ref.namespace}/{ref.name}: {results[ref].message}" for ref in held[:5]]
            lines += [f"Warning: {error}" for error in progress.outcome.errors[:5]]
            if not progress.waiting and not progress.failed:
                lines.append(f"{step}: verified, {verified:,} in all" if progress.step else f"{step}: done")
            for line in (each for each in lines if each not in told):
                show.say(line)
            told.update(lines)
    return progress, done


def _stopped(last: StepStatus, rolling: Rolling) -> None:
    results = last.outcome.results
    show.say(f"The rollout {'failed' if last.failed else 'timed out'} at step {max(last.step, 1)}:")
    for ref in [ref for ref in last.failed or last.waiting if ref in results][:10]:
        show.say(f"  {ref.namespace} {words.name(results[ref])}: {words.why(results[ref])}")
    drifts = [results[ref].drift for ref in last.failed]
    crashed = [ref for ref, drift in zip(last.failed, drifts, strict=True) if drift and drift.failed]
    if crashed:
        it = f"{crashed[0].kind}/{crashed[0].name} -n {crashed[0].namespace}"
        show.say(
            "Nothing more is let through. To go back, revert the change. A running podmend, or the next rollout, then "
            "replaces the failed pods at once. Other pods that have the change need another rollout."
        )
        show.say(f"To go on without this one: podmend release {it}")
    elif stopped := [each.change for each in drifts if each and each.reason is Reason.CHANGE_FAILED]:
        show.say(f"Correct or revert the change. To go on with it all the same: podmend release --change {stopped[0]}")
    elif any(rolling.was_edited(ref, results[ref]) for ref in last.failed):
        show.say("It was edited again meanwhile. Run the rollout again, to start with a new canary.")
    else:
        show.say(f"{'Mend that, or revert the change. Then r' if last.failed else 'R'}un the same command to go on.")


def rollout(
    targets: options.Targets = None,
    app: options.App = "",
    change: options.Change = None,
    steps: Annotated[str, typer.Option("--steps", help="How many are through after each step.")] = "1,10%,100%",
    min_ready: Annotated[str, typer.Option("--min-ready", help="Default: the policy's.", show_default=False)] = "",
    timeout: Annotated[str, typer.Option("--timeout", help="For the whole rollout.")] = "2h",
    revision: options.Revision = "",
    yes: options.Yes = False,
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    everywhere: options.Everywhere = False,
    selector: options.Selector = "",
    output: options.Output = Format.table,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Restart what is pending in report mode, in steps. Exits 1 at the first failure. Run it again to go on."""
    seconds, commit = options.seconds("--timeout", timeout), options.commit(revision)
    proving = min(round(options.seconds("--min-ready", min_ready)), 10**7) if min_ready else None
    step_sizes(steps, 1)
    session = Session.open(kubeconfig, context)
    # Like the hooks, it looks for an application in every namespace.
    scope = session.scope(targets, namespace, everywhere or bool((app or change) and namespace is None), selector)
    scope = replace(scope, accepts=tracking.scope_of(checked_app(app)).accepts) if app else scope
    scope = changes.narrowed(session.run, scope, change)
    with show.progress("Planning") as advance:
        chosen = select(session.run, scope, advance)
    check_found(session.run, scope, chosen.outcome.results, chosen.outcome)
    check_matched(session.run, scope, chosen.outcome)
    if chosen.outcome.errors:
        raise chosen.outcome.errors[0]
    sizes = step_sizes(steps, len(chosen.revisions))
    _announce(
        chosen, sizes, _proof({each.total_seconds() for each in chosen.min_ready} if proving is None else {proving})
    )
    not_included = len(chosen.left_out) + len(chosen.enforcing)
    has_work = sizes or chosen.unfinished or chosen.repairs
    if not has_work or dry_run or not session.run.writes:
        if output.is_data:
            show.data(chosen.outcome.report().as_json(), output)
        if has_work:
            show.say("This is a dry run, so nothing is let through.")
        else:
            show.say("Every stale resource is left out." if not_included else "No restart is pending.")
        raise typer.Exit(1 if not_included and not has_work else 0)
    if not yes and sys.stdin.isatty() and not typer.confirm("Start?", err=True):
        raise typer.Exit(1)

    def start() -> Run:
        run = Run.start(session.cluster, EVENT_SECONDS, "rollout")
        # With nothing installed, no other team relies on this canary.
        own = (("min-ready", min_ready, "--min-ready"),) if min_ready and not session.cluster.installed else ()
        return replace(run, commit=commit, settings=(*own, *run.settings))

    rolling = Rolling(start, scope, chosen, proving)
    try:
        with closing(rolling.go(sizes, seconds)) as passes:
            last, done = _draw(passes, sizes)
    except KeyboardInterrupt:
        show.say("Stopped. Nothing more restarts. Run the same command to go on.")
        raise typer.Exit(130) from None
    if output.is_data:
        show.data(done.report().as_json(), output)
    if last and (last.failed or last.waiting):
        _stopped(last, rolling)
        raise typer.Exit(2 if last.outcome.forbidden else 1)
    left = len(chosen.revisions) - (sizes[-1] if sizes else 0) + not_included
    show.say("The rollout is done.")
    if left:
        show.say(f"It leaves {words.count(left, 'resource')} stale.")
