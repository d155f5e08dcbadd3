// The map keeps no normals, so shape is read from the depth buffer: creases and outlines are darkened.
import { THREE } from "./three.js";

const vertexShader = `
  varying vec2 at;
  void main() {
    at = uv;
    gl_Position = vec4(position.xy, 0.0, 1.0);
  }`;

const fragmentShader = `
  uniform sampler2D colors, depths;
  uniform vec2 pixel, range;
  uniform float pixelsPerMetre;
  varying vec2 at;

  float metres(vec2 where) {
    return range.x * range.y / (range.y - textureLod(depths, where, 0.0).r * (range.y - range.x));
  }

  // How far the middle lies behind two opposite neighbours; nothing, on a plane at any slant.
  float hollow(float middle, vec2 step, float radius) {
    vec2 sides = clamp(middle - vec2(metres(at + step), metres(at - step)), -3.0 * radius, 3.0 * radius);
    return smoothstep(0.05, 0.05 + 3.0 * radius, sides.x + sides.y);
  }

  void main() {
    float depth = texture2D(depths, at).r;
    if (depth == 1.0) discard;
    float middle = metres(at), shade = 0.0;
    for (int turn = 0; turn < 8; turn++) {
      float pixels = max((0.035 + 0.022 * float(turn)) * pixelsPerMetre / middle, 1.5);
      vec2 step = pixels * pixel * vec2(cos(float(turn) * 1.963), sin(float(turn) * 1.963));
      shade += hollow(middle, step, pixels * middle / pixelsPerMetre);
    }
    gl_FragColor = vec4(texture2D(colors, at).rgb * exp(-0.17 * shade), 1.0);
    gl_FragDepth = depth;
  }`;

export class Shading {
  constructor(renderer, pixelsPerMetre) {
    this.renderer = renderer;
    this.target = new THREE.WebGLRenderTarget(1, 1, { depthTexture: new THREE.DepthTexture(1, 1) });
    this.uniforms = {
      colors: { value: this.target.texture },
      depths: { value: this.target.depthTexture },
      pixel: { value: new THREE.Vector2() },
      range: { value: new THREE.Vector2() },
      pixelsPerMetre,
    };
    const material = new THREE.ShaderMaterial({ uniforms: this.uniforms, vertexShader, fragmentShader });
    this.screen = new THREE.Mesh(new THREE.PlaneGeometry(2, 2), material);
    this.screen.frustumCulled = false;
  }

  resize() {
    const { width, height } = this.renderer.domElement;
    this.target.setSize(width, height);
    this.uniforms.pixel.value.set(1 / width, 1 / height);
  }

  // Leaves the colours and the depths on the screen, for lines to be drawn among them.
  render(scene, camera) {
    this.uniforms.range.value.set(camera.near, camera.far);
    for (const [target, content] of [[this.target, scene], [null, this.screen]]) {
      this.renderer.setRenderTarget(target);
      this.renderer.clear();
      this.renderer.render(content, camera);
    }
  }
}
