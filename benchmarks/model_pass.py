"""Times one optimized pass of each model against the same network in eager mode.

On a GPU the baseline runs under float16 autocast, as DiffAE's official code does; on a CPU it runs in float32.
"""

import argparse
import copy
import statistics
import time

import torch

from benchmarks.synthetic_weights import create_synthetic_diffae, create_synthetic_image
from morphlab.diffusion.schedule import get_noise_level
from morphlab.models.device import select_device, select_dtype
from morphlab.models.registry import MODELS

TIMESTEP = 100


def time_pass(network, x_t, z, uses_autocast):
    start_time = time.perf_counter()
    with torch.autocast("cuda", torch.float16, enabled=uses_autocast):
        x0 = network.denoise(x_t, TIMESTEP, z).cpu()  # The copy synchronizes with the GPU.
    return time.perf_counter() - start_time, x0


@torch.inference_mode()
def benchmark_network(name, baseline, device, batch_size, repeat_count, uses_compiler):
    optimized, dtype = copy.deepcopy(baseline), select_dtype(device)
    optimized.optimize_for_inference(device, dtype)
    if uses_compiler and name == "diffae":
        for block in (*optimized.input_blocks, optimized.middle_block, *optimized.output_blocks):
            block.compile(dynamic=False)
    baseline.to(device)
    images, level = create_synthetic_image(256).repeat(batch_size, 1, 1, 1).to(device), get_noise_level(TIMESTEP)
    x_t, z = level.alpha * images + level.sigma * torch.randn_like(images), baseline.encode(images)
    # Interleaving spreads background load over both networks. The first round is a warm-up.
    uses_autocast = device.type == "cuda"
    variants = (baseline, x_t, z, uses_autocast), (optimized, x_t, z, False)
    rounds = [[time_pass(*variant) for variant in variants] for _ in range(repeat_count + 1)][1:]
    baseline_seconds, optimized_seconds = (statistics.median(passes[index][0] for passes in rounds) for index in (0, 1))
    expected_noise, actual_noise = ((x_t.cpu() - level.alpha * x0) / level.sigma for _, x0 in rounds[-1])
    print(
        f"{name}, batch {batch_size}, {device}: eager in {'float16 autocast' if uses_autocast else 'float32'} "
        f"{baseline_seconds * 1000:.1f} ms, "
        f"optimized in {dtype} {optimized_seconds * 1000:.1f} ms, {baseline_seconds / optimized_seconds:.2f}x; "
        f"relative error of the predicted noise {(actual_noise - expected_noise).norm() / expected_noise.norm():.2%}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--batch", type=int, nargs="+", default=[1])
    parser.add_argument("--compile", action="store_true", help="also apply torch.compile to DiffAE's optimized U-Net")
    parser.add_argument("--repeats", type=int, default=3, help="multiplied by 10 for the small models")
    parser.add_argument("--models", nargs="+", choices=MODELS.names, default=MODELS.names)
    options = parser.parse_args()
    device = select_device(options.device)
    torch.manual_seed(0)
    torch.compiler.config.recompile_limit = 256  # the blocks share one `forward`, and differ in their shapes
    for spec in map(MODELS.get, options.models):
        network = create_synthetic_diffae() if spec.is_paper_network else spec.load(spec.weights_path)
        repeat_count = options.repeats * (1 if spec.is_slow_on_cpu else 10)
        for batch_size in options.batch:
            benchmark_network(spec.name, network, device, batch_size, repeat_count, options.compile)


if __name__ == "__main__":
    main()
