"""What users call: single runs, results, predictions and the checks of plug-ins."""
