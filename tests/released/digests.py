"""A digest of each operator's generated cases. Run this file to print the lines of digests.txt."""

import hashlib

from delegate.operators import registry
from delegate.sources.generated import sweep

_DEEPER_CASES = 20


def digest(entry):
    """Of every id, and of the data of the covering cases, some deeper ones and another seed.

    Expected values are left out: their last bit may depend on NumPy's release and the processor.
    """
    jobs, covering = list(sweep.jobs([entry])), sweep.covering_count([entry])
    deeper = jobs[covering :: max(1, len(jobs) // _DEEPER_CASES)]
    found = hashlib.sha256(" ".join(job.id for job in jobs).encode())
    for job in [*jobs[:covering], *deeper, next(sweep.jobs([entry], 7))]:
        case = job.recipe()
        found.update(repr([(k, _plain(v)) for k, v in sorted(case.options.items())]).encode())
        for tensor in (*case.inputs, *case.outputs):
            found.update(repr(tensor and _form(tensor)).encode())
        for tensor in case.operands:
            found.update(tensor.data.tobytes())
            found.update(b"" if tensor.second is None else tensor.second.tobytes())
    return found.hexdigest()[:16]


def _form(tensor):
    quantisation = _plain(tuple(tensor.quantisation or ()))
    return str(tensor.data.dtype), tensor.data.shape, quantisation, bool(tensor.constant)


def _plain(value):
    """NumPy 1 and 2 print their numbers differently."""
    if isinstance(value, (tuple, list)):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


if __name__ == "__main__":
    for name, entry in registry().items():
        print(name, digest(entry))
