"""Runs a bundle's script as on a JetPack 4.6 where nothing was installed from pip.

    python3.6 stock_jetpack.py HOST_PYTHON SCRIPT ARGUMENTS...

There is NumPy 1.13 and TensorRT, and no ONNX Runtime. The stand-in for TensorRT has its sums done
by this same file, run by the host's Python with no arguments.
"""

import io
import json
import os
import runpy
import subprocess
import sys
import threading

import numpy as np
from fake_tensorrt import FakeCuda, fake_tensorrt, in_onnx_runtime


def send(pipe, *parts):
    pipe.write(json.dumps([len(part) for part in parts]).encode() + b"\n" + b"".join(parts))
    pipe.flush()


def receive(pipe):
    return [pipe.read(size) for size in json.loads(pipe.readline().decode() or "[]")]


def packed(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def do_sums():
    graphs = []
    while True:
        request = receive(sys.stdin.buffer)
        if len(request) == 1:
            described, run = in_onnx_runtime(request[0])
            send(sys.stdout.buffer, json.dumps([len(graphs), described]).encode())
            graphs.append(run)
        elif request:
            outputs = graphs[int(request[0])](np.load(io.BytesIO(request[1])))
            send(sys.stdout.buffer, *map(packed, outputs))
        else:
            return


def run_script(host, script, *arguments):
    assert np.__version__.startswith("1.13")
    pipe, turn = subprocess.PIPE, threading.Lock()
    child = subprocess.Popen([host, __file__], stdin=pipe, stdout=pipe, env={})

    def ask(*parts):
        with turn:
            send(child.stdin, *parts)
            return receive(child.stdout)

    def load(content):
        number, described = json.loads(ask(content)[0].decode())
        return described, lambda batch: [
            np.load(io.BytesIO(part)) for part in ask(str(number).encode(), packed(batch))
        ]

    cuda = FakeCuda()
    sys.modules.update(tensorrt=fake_tensorrt("8.2.1", cuda, load), onnxruntime=None)
    sys.path.insert(0, os.path.dirname(script))
    __import__("runtime.cuda").cuda.Cuda = lambda: cuda
    sys.argv = [script, *arguments]
    runpy.run_path(script)


if __name__ == "__main__":
    run_script(*sys.argv[1:]) if sys.argv[1:] else do_sums()
