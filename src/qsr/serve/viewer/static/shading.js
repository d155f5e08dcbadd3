// The map keeps no normals, so shape is read from the depth buffer: it gives the light, and darkens creases and outlines.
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

  void main() {
    float depth = texture2D(depths, at).r;
    if (depth == 1.0) discard;
    float middle = metres(at), hollow = 0.0;
    vec2 slope = vec2(0.0);
    for (int turn = 0; turn < TURNS; turn++) {
      float pixels = max((0.04 + 0.16 * float(turn) / float(TURNS)) * pixelsPerMetre / middle, 1.5);
      float radius = pixels * middle / pixelsPerMetre;
      float angle = float(turn * (TURNS / 2 + 1)) * 3.1416 / float(TURNS);
      vec2 direction = vec2(cos(angle), sin(angle)), step = pixels * pixel * direction;
      // How far the middle lies behind two opposite neighbours. On a plane, at any slant, they cancel.
      vec2 sides = clamp(middle - vec2(metres(at + step), metres(at - step)), -3.0 * radius, 3.0 * radius);
      hollow += smoothstep(0.06, 0.06 + 3.0 * radius, sides.x + sides.y);
      slope += direction * (sides.y - sides.x) / (float(TURNS) * radius);
    }
    float light = 0.86 + 0.26 * dot(normalize(vec3(slope, 1.0)), vec3(-0.4, 0.7, 0.59));
    gl_FragColor = vec4(texture2D(colors, at).rgb * light * exp(-1.1 * hollow / float(TURNS)), 1.0);
    gl_FragDepth = depth;
  }`;

export class Shading {
  constructor(renderer, pixelsPerMetre, turns) {
    this.renderer = renderer;
    this.target = new THREE.WebGLRenderTarget(1, 1, { depthTexture: new THREE.DepthTexture(1, 1) });
    this.uniforms = {
      colors: { value: this.target.texture },
      depths: { value: this.target.depthTexture },
      pixel: { value: new THREE.Vector2() },
      range: { value: new THREE.Vector2() },
      pixelsPerMetre,
    };
    const material = new THREE.ShaderMaterial({ uniforms: this.uniforms, defines: { TURNS: turns }, vertexShader, fragmentShader });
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
