"""A pretrained CNN on the fruit photographs.

`frugal` has `timm/resnet18.a1_in1k`, 6 timesteps and its default budget, and its first timestep trains only the head.
There are 5 runs, which train on 210 photographs. These are development data.
"""

from pathlib import Path

from onmar.pipeline import load_results

from .harness import difference, experiment, results_of, shared_data, table


def measure(scratch: Path) -> str:
    text = f"""
        seed = 2
        runs = 5
        approaches = ["frugal"]
        datasets.fruit.path = "{shared_data("fruit-photos")}"
        [applications.cnn]
        datasets = ["fruit"]
        pretrained = "resnet18"
        weights = "timm/resnet18.a1_in1k"
        timesteps = 6
    """
    results = results_of(experiment(scratch, text)).set_index("run")
    head = load_results(scratch / "out", "traces").query("timestep == 0").set_index("run").test_score
    tuned = results.test_score
    return table(
        ["the head alone", "after fine-tuning", "difference", "CPU time of a run"],
        [[f"{head.mean():.3f}", f"{tuned.mean():.3f}", difference(tuned, head), f"{results.cpu_seconds.mean():.0f} s"]],
    )
