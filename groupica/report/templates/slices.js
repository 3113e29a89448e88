// Slices are cut in millimetres, so the way that an image was stored cannot flip them.
const IN_PLANE = [[1, 2], [0, 2], [0, 1]];
const SIDES = [["P", "A"], ["L", "R"], ["L", "R"]];

async function inflate(text) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).arrayBuffer();
}

function sampler({ shape: [nx, ny, nz], toVoxel: [a, b, c] }, values) {
  const at = (i, j, k) =>
    i < 0 || j < 0 || k < 0 || i >= nx || j >= ny || k >= nz ? 0 : values[i + nx * (j + ny * k)];
  return (p) => {
    const x = a[0] * p[0] + a[1] * p[1] + a[2] * p[2] + a[3];
    const y = b[0] * p[0] + b[1] * p[1] + b[2] * p[2] + b[3];
    const z = c[0] * p[0] + c[1] * p[1] + c[2] * p[2] + c[3];
    const i = Math.floor(x), j = Math.floor(y), k = Math.floor(z), u = x - i, v = y - j, w = z - k;
    const row = (j, k) => at(i, j, k) * (1 - u) + at(i + 1, j, k) * u;
    const sheet = (k) => row(j, k) * (1 - v) + row(j + 1, k) * v;
    return sheet(k) * (1 - w) + sheet(k + 1) * w;
  };
}

class Brain {
  static async open(packed) {
    const [codes, mask, anatomy] = await Promise.all([packed.maps.data, packed.mask, packed.underlay.data].map(inflate));
    const voxels = [];
    new Uint8Array(mask).forEach((inside, index) => inside && voxels.push(index));
    const size = packed.low.map((low, axis) => packed.high[axis] - low);
    return Object.assign(new Brain(), packed, {
      codes: new Int8Array(codes), voxels, size, tallest: Math.max(size[1], size[2]),
      anatomy: sampler(packed.underlay, new Uint8Array(anatomy)),
    });
  }

  map(index) {
    const values = new Float32Array(this.maps.shape.reduce((a, b) => a * b));
    const scale = this.maps.peaks[index] / 127 ** 2, first = index * this.voxels.length;
    this.voxels.forEach((voxel, v) => {
      values[voxel] = scale * this.codes[first + v] * Math.abs(this.codes[first + v]);
    });
    return sampler(this.maps, values);
  }

  // The millimetres at a plane's left and top edges, and for each pixel.
  frame(normal, height) {
    const [across, up] = IN_PLANE[normal], pitch = this.tallest / height;
    const top = (this.low[up] + this.high[up] + this.tallest) / 2;
    return { across, up, pitch, top, left: this.low[across], width: Math.round(this.size[across] / pitch) };
  }

  draw(context, offset, normal, { map, point, lower, upper, peak }) {
    const height = context.canvas.height, { across, up, pitch, top, left, width } = this.frame(normal, height);
    const image = new ImageData(width, height), pixels = image.data, p = [...point];
    for (let row = 0, n = 0; row < height; row++) {
      p[up] = top - (row + 0.5) * pitch;
      for (let column = 0; column < width; column++, n += 4) {
        p[across] = left + (column + 0.5) * pitch;
        const value = map(p), warm = value > 0 && value >= upper, cold = value < 0 && value <= lower;
        const least = warm ? upper : -lower, shade = (Math.abs(value) - least) / Math.max(peak - least, 1e-6);
        const grey = warm || cold ? 0 : 0.8 * this.anatomy(p);
        pixels[n] = warm ? 255 : grey;
        pixels[n + 1] = warm ? 30 + 260 * shade : cold ? 90 + 190 * shade : grey;
        pixels[n + 2] = cold ? 255 : grey;
        pixels[n + 3] = 255;
      }
    }
    context.putImageData(image, offset, 0);
    const letter = Math.max(11, height / 26);
    Object.assign(context, { fillStyle: "#cfd5dd", font: `${letter}px sans-serif`, textAlign: "center" });
    context.fillText(SIDES[normal][0], offset + letter, 1.4 * letter);
    context.fillText(SIDES[normal][1], offset + width - letter, 1.4 * letter);
    return width;
  }
}
