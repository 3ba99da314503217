"""Time and memory of extracting the pixel channels, with an empty cache, for some pictures and ten times as many."""

import os
import resource
import tempfile
import time

from common import parser, print_table
from edgeverify.enrolling.roster import read_dataset
from edgeverify_export.data.extract import Variant, extract
from edgeverify_export.networks.extractor import build_extractor


def main() -> None:
    rows, table = read_dataset(parser(__doc__).parse_args().faces / "lfw.csv"), []
    extractor = build_extractor(["intensity", "texture"], "classic", False, None)
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # So that this process does all the work.
    for count in (1_000, 10_000):
        with tempfile.TemporaryDirectory() as os.environ["XDG_CACHE_HOME"]:
            began = time.process_time()
            faces = sum(chunk.found.sum() for chunk in extract(extractor, rows[:count], Variant(), "extracting"))
            seconds, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        table.append([count, faces, f"{seconds:.1f}", peak >> 10])
    print_table(["Pictures", "Faces", "Processor seconds", "Peak MiB"], table)


if __name__ == "__main__":
    main()
