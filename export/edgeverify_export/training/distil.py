"""The long runs that learn from SFace. Stop one with Ctrl-C or SIGTERM; the same command resumes it."""

import argparse
import signal
import sys
import threading
from pathlib import Path

import cv2
import torch

from edgeverify.base.arrays import Network
from edgeverify.base.disk import write_atomically
from edgeverify.base.errors import EdgeVerifyError, explain
from edgeverify.bundle.archive import classic_bundle
from edgeverify.bundle.networks import LiteNetwork, OnnxNetwork
from edgeverify.face.register import Crop
from edgeverify_export.graphs.channels import LEARNED_CROP, SFACE_CROP
from edgeverify_export.networks import hub
from edgeverify_export.networks.sface import convert_sface, sface_layers
from edgeverify_export.training.adapter import AdapterCourse
from edgeverify_export.training.exam import Exam, set_exam
from edgeverify_export.training.lessons import CHUNK, prepare_lessons
from edgeverify_export.training.losses import SIMILARITY_WEIGHT
from edgeverify_export.training.portraits import neural_locator
from edgeverify_export.training.quantising import quantised
from edgeverify_export.training.runs import Run, write_table
from edgeverify_export.training.student import StudentCourse
from edgeverify_export.training.teacher import Frozen, SFace

STEPS = {"student": 40_000, "adapter": 40_000}
INVENTED = 100 * CHUNK


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m edgeverify_export.training.distil", description=__doc__)
    add = parser.add_argument
    add("network", choices=STEPS)
    add("faces", type=Path, help="the folder of the manifests")
    add("work", type=Path, help="a folder for the lessons, which all runs share, and for each run's own folder")
    add("--models", type=Path, help="a folder with YuNet and SFace, instead of their hub")
    add("--name", help="of the run's folder; by default the network's")
    add("--steps", type=count, help="the length of the whole run; it may be changed on resuming")
    add("--every", type=count, default=1000, help="steps between measurements")
    add("--invented", type=int, default=INVENTED, help="the student's invented faces; more may be added on resuming")
    add("--features", type=float, default=StudentCourse.features, help="the weight of the student's inner features")
    add("--similarities", type=float, default=SIMILARITY_WEIGHT, help="the weight of the similarities between faces")
    return parser


def _write_baselines(path: Path, exam: Exam, original: bytes) -> None:
    networks: dict[str, tuple[Network, Crop]] = {
        "learned": (OnnxNetwork(classic_bundle().members["learned.onnx"]), LEARNED_CROP),
        "sface": (LiteNetwork(convert_sface(original)), SFACE_CROP),
    }
    write_table(path, [{"network": name, **exam.marks(*each)} for name, each in networks.items()])


def _write_int8(folder: Path, course: StudentCourse, exam: Exam) -> None:
    model = quantised((folder / course.file).read_bytes(), (batch.numpy() for batch in course.typical_batches()))
    write_atomically(folder / "student-int8.onnx", model)
    write_table(folder / "int8.csv", [exam.marks(course.load(model), course.crop)])


def distil(options: argparse.Namespace) -> None:
    original, locator = hub.fetch(hub.SFACE, options.models), neural_locator(options.models)
    teacher = SFace(map(Frozen, sface_layers(original)))
    invented = options.invented if options.network == "student" else 0
    lessons = prepare_lessons(options.faces, options.work / "lessons", locator, teacher, invented)
    exam = set_exam(options.faces, locator)
    if not (baselines := options.work / "baselines.csv").exists():
        _write_baselines(baselines, exam, original)

    course: StudentCourse | AdapterCourse
    if options.network == "student":
        course = StudentCourse(lessons, options.features, options.similarities)
    else:
        course = AdapterCourse(lessons, original, options.similarities)
    folder = options.work / (options.name or options.network)
    run = Run(course, folder, lambda exported: exam.marks(course.load(exported), course.crop))
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    run.train(options.steps or STEPS[options.network], options.every, stop.is_set)
    if not run.step:
        return
    if isinstance(course, StudentCourse):
        _write_int8(folder, course, exam)
    print(f"{folder / course.file} is from step {run.step}; {folder / 'curve.csv'} has its error rates")


def main() -> None:
    options = _parser().parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    try:
        distil(options)
    except (EdgeVerifyError, OSError) as error:
        sys.exit(f"error: {explain(error)}")


if __name__ == "__main__":
    main()
