"""How is a restart going, and what does it hold of the budget?"""
