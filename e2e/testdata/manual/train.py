"""The program of the manual's examples: it prints and saves what they look for."""

import os
from pathlib import Path

for step in range(200):
    print(f"step {step} loss {1 / (step + 1):.4f}")

output = Path(os.environ["TRAINYARD_OUTPUT_DIR"])
for name in ["checkpoints/last.pt", "tokens/part-0", "metrics.json"]:
    (output / name).parent.mkdir(exist_ok=True)
    (output / name).write_text('{"loss": 0.005}\n')
