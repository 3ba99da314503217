"""The OpenCV pipeline: YuNet on the whole frame, SFace, cosine. Run as a script, it checks one photo and exits.

python peer.py YUNET SFACE TEMPLATE.npy PHOTO
"""

import sys

import cv2
import numpy as np

THRESHOLD = 0.363


class Peer:
    def __init__(self, yunet: str, sface: str, detect_at: tuple[int, int] | None = None, least: float = 0.9) -> None:
        self._detector = cv2.FaceDetectorYN.create(yunet, "", (320, 320), least)
        self._recogniser = cv2.FaceRecognizerSF.create(sface, "")
        self._detect_at = detect_at

    def embed(self, image: np.ndarray) -> np.ndarray | None:
        """The largest face's embedding, at unit length."""
        searched = cv2.resize(image, self._detect_at) if self._detect_at else image
        self._detector.setInputSize(searched.shape[1::-1])
        _, faces = self._detector.detect(searched)
        if faces is None:
            return None
        face = faces[faces[:, 2].argmax()] * (image.shape[1] / searched.shape[1])
        embedding = self._recogniser.feature(self._recogniser.alignCrop(image, face)).ravel()
        return embedding / np.linalg.norm(embedding)


if __name__ == "__main__":
    photo = cv2.imread(sys.argv[4])
    found = None if photo is None else Peer(sys.argv[1], sys.argv[2]).embed(photo)
    sys.exit(0 if found is not None and found @ np.load(sys.argv[3]) >= THRESHOLD else 1)
