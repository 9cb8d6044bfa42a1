"""The runs and measurements that a verdict rests on."""
