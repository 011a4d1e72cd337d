"""Traces spheres, with shadows and reflections, in one kernel that has a row for each ray."""

import argparse

import numpy as np
from matplotlib.image import imsave

import evolute

# Centre, radius, colour, and the share of light that is mirrored. The floor is at y = 0.
SPHERES = [
    ((0.1, 1.0, 5.0), 1.0, (0.75, 0.75, 0.8), 0.8),
    ((-1.75, 0.65, 4.2), 0.65, (0.8, 0.06, 0.04), 0.12),
    ((1.5, 0.5, 3.6), 0.5, (0.04, 0.2, 0.75), 0.12),
    ((-0.5, 0.25, 3.1), 0.25, (0.9, 0.55, 0.03), 0.12),
]
SUN = (-0.48, 0.64, -0.6)
BOUNCES = 3
RAYS_ACROSS_A_PIXEL = 3

# The ray starts at (x, y, z), heads along (dx, dy, dz), and has `light` left to give.
CAMERA = """
length = sqrt(u**2 + (v - 0.25)**2 + zoom**2)
dx = u/length; dy = (v - 0.25)/length; dz = zoom/length
x = 0; y = 1.4; z = 0
light = 1; red = 0; green = 0; blue = 0
"""

# The nearest hit so far is `t` away, with the normal (nx, ny, nz) and the colour (r, g, b).
FLOOR = """
t = min(where(dy < 0, -y/dy, 1000), 1000)
nx = 0; ny = 1; nz = 0; mirror = 0.15
r = where(sin(pi*(x + t*dx))*sin(pi*(z + t*dz)) > 0, 0.75, 0.12); g = r; b = r
"""

# A miss takes the root of a negative number, and NaN fails every comparison.
CROSSING = """
along = ({0} - x)*{dx} + ({1} - y)*{dy} + ({2} - z)*{dz}
s = along - sqrt(along**2 + {radius}**2 - ({0} - x)**2 - ({1} - y)**2 - ({2} - z)**2)
s = where(s > 0, s, 1e9)
"""

NEARER = """
nx = where(s < t, (x + s*dx - {0})/{radius}, nx)
ny = where(s < t, (y + s*dy - {1})/{radius}, ny)
nz = where(s < t, (z + s*dz - {2})/{radius}, nz)
r = where(s < t, {3}, r); g = where(s < t, {4}, g); b = where(s < t, {5}, b)
mirror = where(s < t, {mirror}, mirror); t = min(s, t)
"""

# Far hits fade into the sky. Then the ray moves to just above the surface, and is reflected.
BOUNCE = """
haze = 1 - exp(-(t/22)**2); sky = light*haze; light = light - sky; height = sqrt(max(dy, 0))
red = red + sky*(0.8 - 0.7*height); green = green + sky*(0.87 - 0.55*height); blue = blue + sky*0.95
x = x + t*dx + nx/1000; y = y + t*dy + ny/1000; z = z + t*dz + nz/1000
turn = 2*(dx*nx + dy*ny + dz*nz); dx = dx - turn*nx; dy = dy - turn*ny; dz = dz - turn*nz
lit = 1
"""

SHADE = """
matte = light*(1 - mirror)*(0.2 + 0.9*lit*max({0}*nx + {1}*ny + {2}*nz, 0))
glint = light*lit*exp(120*({0}*dx + {1}*dy + {2}*dz - 1))
red = red + matte*r + glint; green = green + matte*g + glint; blue = blue + matte*b + glint
light = light*mirror
"""


def scene() -> str:
    bounce = FLOOR
    for centre, radius, colour, mirror in SPHERES:
        bounce += CROSSING.format(*centre, radius=radius, dx="dx", dy="dy", dz="dz")
        bounce += NEARER.format(*centre, *colour, radius=radius, mirror=mirror)
    bounce += BOUNCE
    for centre, radius, _, _ in SPHERES:
        bounce += CROSSING.format(*centre, radius=radius, dx=SUN[0], dy=SUN[1], dz=SUN[2])
        bounce += "lit = where(s < 1e9, 0, lit)"
    return CAMERA + BOUNCES * (bounce + SHADE.format(*SUN)) + "red, green, blue"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=720, help="pixels")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--out", default="ray_tracer.png")
    options = parser.parse_args()
    width, height, fine = options.width, options.width // 2, RAYS_ACROSS_A_PIXEL

    trace = evolute.kernel(scene(), device=options.device)
    u = np.linspace(-1, 1, fine * width, dtype=np.float32)
    v = np.linspace(0.5, -0.5, fine * height, dtype=np.float32)
    rays = np.stack(trace(u=u, v=v[:, None], zoom=1.45), axis=-1)

    pixels = rays.reshape(height, fine, width, fine, 3).mean(axis=(1, 3))
    imsave(options.out, pixels.clip(0, 1) ** (1 / 2.2))
    print(f"{u.size * v.size:,} rays, in {options.out}")


if __name__ == "__main__":
    main()
