"""Files in the publishers' layouts with synthetic weights, and a loopback server that serves them."""

import contextlib
import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import torch
from torch import nn

from morphlab.models.diffae import DiffAE

ADAFACE_URL = "/minchul/cvlface_adaface_ir101_webface12m/resolve/main/"
ARCFACE_URL = "/deepinsight/insightface/releases/download/model-zoo/buffalo_l.zip"
DIFFAE_URL = "/alexkrz/diffae-ffhq256/resolve/main/ffhq_autoenc_model.pt"
LONDON_URL = "/debruine/webmorphR.stim/raw/HEAD/"
LPIPS_URL = "/timm/vgg16.tv_in1k/resolve/b8d8aa2dd860af9233c8c67385a8097fd6c35d3f/model.safetensors"


def create_constant_diffae(value, prefix=""):
    """Return a DiffAE state dict filled with `value`. The tensors are expanded scalars, so its pickle is small."""
    with torch.device("meta"):
        state_dict = DiffAE().state_dict()
    return {prefix + name: torch.tensor(value).expand(tensor.shape) for name, tensor in state_dict.items()}


def serialize_checkpoint(content):
    buffer = io.BytesIO()
    torch.save(content, buffer)
    return buffer.getvalue()


def create_zip(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


class AdaFaceBlock(nn.Module):
    def __init__(self, in_channels, width, stride):
        super().__init__()
        self.shortcut_layer = nn.MaxPool2d(1, stride)
        if in_channels != width:
            projection = nn.Conv2d(in_channels, width, 1, stride, bias=False)
            self.shortcut_layer = nn.Sequential(projection, nn.BatchNorm2d(width))
        self.res_layer = nn.Sequential(
            nn.BatchNorm2d(in_channels),
            nn.Conv2d(in_channels, width, 3, 1, 1, bias=False),
            nn.BatchNorm2d(width),
            nn.PReLU(width),
            nn.Conv2d(width, width, 3, stride, 1, bias=False),
            nn.BatchNorm2d(width),
        )

    def forward(self, x):
        return self.res_layer(x) + self.shortcut_layer(x)


def create_adaface_network():
    """Return IR-101 with the positional tensor names of AdaFace's checkpoints, and distinct random weights."""
    torch.manual_seed(0)
    widths = [64] * 3 + [128] * 13 + [256] * 30 + [512] * 3
    strides = [2 if index in (0, 3, 16, 46) else 1 for index in range(49)]
    network = nn.Sequential()
    network.input_layer = nn.Sequential(nn.Conv2d(3, 64, 3, 1, 1, bias=False), nn.BatchNorm2d(64), nn.PReLU(64))
    network.body = nn.Sequential(*map(AdaFaceBlock, [64, *widths[:-1]], widths, strides, strict=True))
    norm = nn.BatchNorm1d(512, affine=False)
    network.output_layer = nn.Sequential(nn.BatchNorm2d(512), nn.Dropout(), nn.Flatten(), nn.Linear(25088, 512), norm)
    for tensor in network.state_dict().values():
        if tensor.ndim == 1:
            tensor += 0.02 * torch.rand_like(tensor)
    return network.eval().requires_grad_(False)


def create_onnx_recognizer(embedding_size=512, size=112, is_channels_last=False, normalizes_input=False):
    """Return a serialized ONNX graph whose output is the first means of its input over 8 px squares, red first.

    With `normalizes_input` it takes values in [0, 255], as InsightFace's models converted from MXNet do.
    """
    from onnx import TensorProto, helper, numpy_helper

    constants = {"indices": np.arange(embedding_size)}
    normalization = [
        helper.make_node("Sub", ["crop", "mean"], ["centered"], name="Sub_0"),
        helper.make_node("Mul", ["centered", "scale"], ["scaled"], name="Mul_1"),
    ]
    if normalizes_input:
        constants |= {"mean": np.float32(127.5), "scale": np.float32(1 / 127.5)}
    permutation = [0, 3, 1, 2] if is_channels_last else [0, 1, 2, 3]
    nodes = [
        *(normalization if normalizes_input else []),
        helper.make_node("Transpose", ["scaled" if normalizes_input else "crop"], ["planes"], perm=permutation),
        helper.make_node("AveragePool", ["planes"], ["means"], kernel_shape=[8, 8], strides=[8, 8]),
        helper.make_node("Flatten", ["means"], ["flat"]),
        helper.make_node("Gather", ["flat", "indices"], ["embedding"], axis=1),
    ]
    input_shape = ["batch", size, size, 3] if is_channels_last else ["batch", 3, size, size]
    graph = helper.make_graph(
        nodes,
        "fake-recognizer",
        [helper.make_tensor_value_info("crop", TensorProto.FLOAT, input_shape)],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, [1, embedding_size])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8).SerializeToString()


def publish_arcface(server, monkeypatch):
    """Serve a fake buffalo_l.zip, and make the installer expect its digest."""
    graph = create_onnx_recognizer()
    server.files[ARCFACE_URL] = create_zip("buffalo_l/w600k_r50.onnx", graph)
    monkeypatch.setattr("morphlab.recognition.registry.ARCFACE_SHA256", hashlib.sha256(graph).hexdigest())


def create_vgg16_features():
    """Return VGG-16's convolutions with seeded random weights, named as in torchvision's `features`."""
    from torchvision.models import vgg

    torch.manual_seed(0)
    features = vgg.make_layers(vgg.cfgs["D"])
    for parameter in features.parameters():
        (nn.init.kaiming_normal_ if parameter.ndim > 1 else nn.init.zeros_)(parameter)
    return dict(features.state_dict())


def publish_lpips(server, monkeypatch):
    """Serve a VGG-16 with random weights, and make the installer expect its digest."""
    from safetensors.torch import save

    content = server.files[LPIPS_URL] = save({f"features.{k}": v for k, v in create_vgg16_features().items()})
    monkeypatch.setattr("morphlab.recognition.registry.VGG16_SHA256", hashlib.sha256(content).hexdigest())


class DownloadHandler(BaseHTTPRequestHandler):
    """Redirects each request once, as the real hosts do, then serves `server.files[path]`.

    A value is bytes, which are served with an ETag and range support; a function that is given this handler and writes
    the response; or a list of those, for successive requests, of which the last repeats.
    """

    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.request_headers.append(self.headers)
        content = self.server.files.get(self.path.removeprefix("/cdn"))
        if content is None:
            self.send_error(404)
        elif not self.path.startswith("/cdn"):
            self.send_head(302, Location=f"{self.server.redirect_origin}/cdn{self.path}")
        else:
            if isinstance(content, list):
                content = content.pop(0) if len(content) > 1 else content[0]
            with contextlib.suppress(OSError):  # The client may disconnect.
                content(self) if callable(content) else self.send_content(content)

    def send_head(self, status_code, content_length=0, **headers):
        self.send_response(status_code)
        for name, value in {"Content-Length": content_length, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def send_content(self, content, end=None):
        """Send `content` or its requested range. With `end`, the connection closes early, at that offset."""
        etag = f'"{hashlib.sha256(content).hexdigest()}"'
        is_range = self.headers["Range"] and self.headers["If-Range"] == etag
        start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-")) if is_range else 0
        self.send_head(206 if is_range else 200, len(content) - start, ETag=etag)
        self.wfile.write(content[start:end])

    def log_message(self, *_):
        pass


def send_slowly(handler):
    """Send a large file at 2.6 MB/s, until the client disconnects or the server stops."""
    handler.send_head(200, 10**9, ETag='"slow"')
    while not handler.server.stopped.wait(0.05):
        handler.wfile.write(bytes(2**17))


@contextlib.contextmanager
def serve_downloads(monkeypatch, ssl_context=None):
    """Yield a loopback server that replaces the Hugging Face Hub and GitHub. See `DownloadHandler` for its `files`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), DownloadHandler) as server:
        server.files, server.requests, server.request_headers = {}, [], []
        server.redirect_origin, server.stopped = "", threading.Event()
        if ssl_context:
            server.socket = ssl_context.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if ssl_context else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        for name in ("HF_ENDPOINT", "MORPHLAB_GITHUB"):
            monkeypatch.setenv(name, server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        # Overrides the token of whoever runs the tests.
        monkeypatch.setenv("HF_TOKEN", "hf_test_token")
        try:
            yield server
        finally:
            server.stopped.set()
            server.shutdown()
