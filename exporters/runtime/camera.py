"""Frames from a USB camera, a Jetson's CSI camera, a video file or a GStreamer pipeline."""

import os
import re
from typing import Any, Iterator, Union

from PIL import Image

from .bundle import Refused

VIDEO_DEVICES = "/sys/class/video4linux"
# A CSI sensor's own frames are raw Bayer data, which looks green. Argus develops them.
CSI_PIPELINE = (
    "nvarguscamerasrc sensor-id={} ! video/x-raw(memory:NVMM),format=NV12 ! nvvidconv ! "
    "video/x-raw,format=BGRx ! videoconvert ! video/x-raw,format=BGR ! "
    "appsink drop=true max-buffers=1"
)
GET_OPENCV = (
    "On a Jetson use JetPack's OpenCV (sudo apt install nvidia-opencv), and uninstall any from pip."
)


def capture_source(source: str) -> Union[int, str]:
    """What OpenCV must open for a number, `csi:N`, `/dev/videoN`, a file or a pipeline."""
    found = re.fullmatch(r"(csi:|/dev/video)?(\d+)", source)
    if not found:
        return source
    number = int(found.group(2))
    if found.group(1) == "csi:":
        return CSI_PIPELINE.format(number)
    if _is_csi(number):
        # Argus counts only its own sensors.
        return CSI_PIPELINE.format(sum(_is_csi(earlier) for earlier in range(number)))
    return number


def _is_csi(number: int) -> bool:
    path = os.path.join(VIDEO_DEVICES, f"video{number}", "name")
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read().startswith(b"vi-output")


def frames(source: str) -> Iterator[Image.Image]:
    try:
        import cv2
    except ImportError:
        raise Refused(
            f"A camera needs OpenCV. {GET_OPENCV} Elsewhere: pip install opencv-python-headless"
        ) from None
    opened = capture_source(source)
    if isinstance(opened, str) and "!" in opened and not os.path.exists(opened):
        if not re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()):
            raise Refused(f"This camera needs GStreamer, which this OpenCV lacks. {GET_OPENCV}")
        camera: Any = cv2.VideoCapture(opened, cv2.CAP_GSTREAMER)
    else:
        camera = cv2.VideoCapture(opened)
    try:
        if not camera.isOpened():
            raise Refused(f"The camera {source} cannot be opened. Is it connected, and free?")
        while True:
            read, frame = camera.read()
            if not read:
                return
            yield Image.fromarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
    finally:
        camera.release()
