// WebGL itself: solids are shaded by depth, and the overlay is drawn among them.
import { Shading } from "./shading.js";
import { THREE } from "./three.js";

THREE.ColorManagement.enabled = false; // Colours are sRGB from end to end.

// As in a virtual machine or a remote desktop, where each pixel costs.
function lacksGraphicsCard() {
  const gl = document.createElement("canvas").getContext("webgl2");
  const names = gl?.getExtension("WEBGL_debug_renderer_info");
  const name = names ? gl.getParameter(names.UNMASKED_RENDERER_WEBGL) : "";
  gl?.getExtension("WEBGL_lose_context")?.loseContext();
  return /swiftshader|llvmpipe|software|basic render/i.test(name);
}

export class Painter {
  // Throws where the browser has no WebGL 2.
  constructor(canvas, pixelsPerMetre) {
    this.isSlow = lacksGraphicsCard();
    this.pixelsPerMetre = pixelsPerMetre;
    this.renderer = new THREE.WebGLRenderer({ canvas, alpha: true, antialias: !this.isSlow });
    Object.assign(this.renderer, { autoClear: false, outputColorSpace: THREE.LinearSRGBColorSpace });
    this.shading = new Shading(this.renderer, pixelsPerMetre, this.isSlow ? 4 : 8);
  }

  // `size` is in CSS pixels. A rough frame has fewer pixels than the screen.
  paint(solids, overlay, camera, size, rough) {
    const { renderer } = this;
    const ratio = rough ? 0.5 : Math.min(devicePixelRatio, 2);
    if (ratio !== renderer.getPixelRatio() || !size.equals(renderer.getSize(new THREE.Vector2()))) {
      renderer.setDrawingBufferSize(size.x, size.y, ratio);
      this.shading.resize();
    }
    this.pixelsPerMetre.value = renderer.domElement.height / (2 * Math.tan((camera.fov * Math.PI) / 360));
    this.shading.render(solids, camera);
    renderer.render(overlay, camera);
  }
}
