"""Throws one ball through the air, and prints how far it flew and for how long."""

import argparse
import math

parser = argparse.ArgumentParser()
parser.add_argument("--angle", type=float, required=True)
parser.add_argument("--drag", type=float, required=True)
given = parser.parse_args()

STEP = 0.001
x, y, seconds = 0.0, 0.0, 0.0
vx, vy = 30 * math.cos(math.radians(given.angle)), 30 * math.sin(math.radians(given.angle))
while y >= 0:
    slowing = given.drag * math.hypot(vx, vy)
    vx, vy = vx - slowing * vx * STEP, vy - (9.81 + slowing * vy) * STEP
    x, y, seconds = x + vx * STEP, y + vy * STEP, seconds + STEP
print("metres,seconds")
print(f"{x:.2f},{seconds:.2f}")
