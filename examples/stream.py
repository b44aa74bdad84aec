"""A classifier on a stream whose rule changes halfway, with labels that arrive 50 rows late."""

from river import datasets, evaluate, metrics

from onmar.pipeline import StreamClassifier

rows = [
    *datasets.synth.Agrawal(classification_function=0, seed=0).take(2000),
    *datasets.synth.Agrawal(classification_function=2, seed=1).take(2000),
]
model = StreamClassifier(seed=0)
accuracy = evaluate.progressive_val_score(rows, model, metrics.Accuracy(), delay=50)
print(f"accuracy {accuracy.get():.2f} with {model.searches} of 10 possible searches")
