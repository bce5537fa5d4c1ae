"""What the GPU benchmark holds jetfleet against. Nothing here uses the product."""

import gzip
import statistics
import time

import numpy as np
import torch
import torchvision
from pycuda import driver

FLOOR_S = 0.3


def back_to_back_ms(work):
    """Between one pair of events, with nothing else on the stream."""

    def timed(count):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        work()  # so that the GPU is already busy
        start.record()
        for _ in range(count):
            work()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / count

    count = max(5, int(1000 * FLOOR_S / 5 / timed(5)))
    return statistics.median(timed(count) for _ in range(5))


def limits_ms(forward, batch):
    """The floor, which is the kernels as a graph without copies; and the slower of the two copies alone."""
    on_gpu, graph = batch.cuda(), torch.cuda.CUDAGraph()
    forward(on_gpu)
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        output = forward(on_gpu)
    pinned_input, pinned_output = batch.pin_memory(), output.cpu().pin_memory()
    copies = [lambda: on_gpu.copy_(pinned_input, True), lambda: pinned_output.copy_(output, True)]
    return back_to_back_ms(graph.replay), max(map(back_to_back_ms, copies))


def pycuda_loops_ms(trt, model, image):
    """Batch-1 latency of the synchronous loop: as tutorials have it, and with pinned buffers allocated once."""
    logger = trt.Logger()
    trt.init_libnvinfer_plugins(logger, "")
    builder = trt.Builder(logger)
    network, config = builder.create_network(0), builder.create_builder_config()
    trt.OnnxParser(network, logger).parse_from_file(str(model))
    profile = builder.create_optimization_profile()
    profile.set_shape("image", *[image.shape] * 3)
    config.add_optimization_profile(profile)
    engine = trt.Runtime(logger).deserialize_cuda_engine(builder.build_serialized_network(network, config))
    context, stream = engine.create_execution_context(), driver.Stream()
    context.set_input_shape("image", image.shape)
    [output] = {engine.get_tensor_name(index) for index in range(2)} - {"image"}
    shape = tuple(context.get_tensor_shape(output))

    def round_trip(host_input, host_output, device_input, device_output):
        context.set_tensor_address("image", int(device_input))
        context.set_tensor_address(output, int(device_output))
        driver.memcpy_htod_async(device_input, host_input, stream)
        context.execute_async_v3(stream.handle)
        driver.memcpy_dtoh_async(host_output, device_output, stream)
        stream.synchronize()

    def allocating():
        result = np.empty(shape, np.float32)
        round_trip(image, result, driver.mem_alloc(image.nbytes), driver.mem_alloc(result.nbytes))

    pinned = [driver.pagelocked_empty(each, np.float32) for each in (image.shape, shape)]
    pinned[0][:] = image
    buffers = [*pinned, *(driver.mem_alloc(each.nbytes) for each in pinned)]
    loops = {"allocating": allocating, "pinned": lambda: round_trip(*buffers)}
    try:
        turns = [{name: [_ms(loop) for _ in range(200)] for name, loop in loops.items()} for _ in range(15)]
        return {name: statistics.median(ms for turn in turns for ms in turn[name]) for name in loops}
    finally:
        torch.cuda.set_stream(torch.cuda.default_stream())  # the double left torch on a stream that is about to go


def dataloader_score(module, idx_images, scratch, batch):
    """(milliseconds, top-1) of an IDX file, scored as torchvision's users do. Like jetfleet, it starts warm."""
    raw = scratch / "FashionMNIST/raw"
    raw.mkdir(parents=True, exist_ok=True)
    given = idx_images.name.split("-")[0]
    for file in idx_images.parent.glob(f"{given}-*.gz"):
        for split in ("t10k", "train"):  # it insists on both
            (raw / file.stem.replace(given, split)).write_bytes(gzip.decompress(file.read_bytes()))
    images = torchvision.datasets.FashionMNIST(scratch, train=False, transform=torchvision.transforms.ToTensor())
    dtype = next(module.parameters()).dtype

    def score():
        start, right = time.perf_counter(), 0
        for pixels, labels in torch.utils.data.DataLoader(images, batch):
            right += (module(pixels.cuda().to(dtype)).argmax(1).cpu() == labels).sum().item()
        return 1000 * (time.perf_counter() - start), right / len(images)

    score()
    return score()


def _ms(work):
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)
