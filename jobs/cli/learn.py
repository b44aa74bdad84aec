"""`onmar learn`."""

from pathlib import Path
from typing import Annotated

import typer

from ...pipeline.common.formatting import count
from ...pipeline.common.terminal import OUTPUT, print_table, print_warnings
from ...pipeline.policies.choosing import LEAST_CONCORDANCE, only_guesses
from ...pipeline.policies.stored import Policy
from .options import check_new, ledger_of

app = typer.Typer()


@app.command()
def learn(
    directories: Annotated[list[Path], typer.Argument(metavar="DIR...", help="The folders of experiments.")],
    out: Annotated[Path, typer.Option(metavar="POLICY", help="A new folder for the policy.")],
) -> None:
    """Learn a policy for the approach `learned` from the evaluations in finished experiments."""
    from ...pipeline.api.learn import learn as learn_policies

    check_new(out)
    policies = learn_policies([ledger_of(each).folder.root for each in directories], out.expanduser().absolute())
    for policy in policies:
        print_policy(policy)
    OUTPUT.print(f"wrote {out}; to use it, give the key `policy` that path, relative to the experiment file")


def print_policy(policy: Policy) -> None:
    sources = [(number, source) for number, family in enumerate(policy.families, 1) for source in family.sources]
    evaluations = count(sum(source.evaluations for _, source in sources), "evaluation")
    OUTPUT.print(f"The policy for {policy.space} learned from {evaluations} on {count(len(sources), 'dataset')}.\n")
    rows = [
        [source.name, number, source.evaluations, "-" if source.concordance is None else f"{source.concordance:.0%}"]
        for number, source in sources
    ]
    print_table(["dataset", "family", "evaluations", "ranked right"], rows, left=[0])
    if len(policy.families) == 1:
        OUTPUT.print("\nNothing could be left out to test the policy. That takes two datasets that are not related.\n")
        return
    OUTPUT.print(
        "\nThe last column tests a policy that never saw that family of related datasets. It says how often that "
        "policy picks the better of two designs that were tried from the same state. Guessing gives 50%.\n"
    )
    if only_guesses([source for _, source in sources]):
        advice = "so `learned` will not use this policy. Learn from more datasets or more runs."
        print_warnings([f"The mean is below {LEAST_CONCORDANCE:.0%}, {advice}"])
