"""Results as they are kept: the record of a run, journals, baselines, findings, saved reports."""
