// Drawing on a picture. Places are fractions of it. The server keeps the shapes; this only reports the gestures.
const CLICK_PX = 6;
const CLOSE_PX = 14;
const ZOOMS = [1, 2, 4];
const within = (share) => Math.round(Math.min(1, Math.max(0, share)) * 1e4) / 1e4;
const rectangle = ([a, b], [c, d]) => [[a, b], [c, b], [c, d], [a, d]];

export default {
  props: { src: String, shapes: Array, tool: String, words: Object },
  emits: ["drawn", "moved"],
  data: () => ({ corners: [], from: null, at: null, held: null, zoom: 1, aspect: 4 / 3 }),
  template: `
    <div class="sketch">
      <div class="sketch-window">
        <div ref="sheet" class="sheet" :style="{ width: 'calc(min(100%, ' + 66 * aspect + 'vh) * ' + zoom + ')' }"
          @pointerdown="press" @pointermove="move" @pointerup="release" @pointercancel="forget">
          <img :src="src" :alt="words.picture" draggable="false" @load="aspect = $event.target.naturalWidth / $event.target.naturalHeight">
          <svg viewBox="0 0 1 1" preserveAspectRatio="none">
            <template v-for="shape in shown">
              <polygon v-if="shape.points.length > 2" :class="shape.sort" :points="shape.points.join(' ')" />
              <polyline v-else-if="shape.sort === 'mark' && pivot" class="ray" :points="[pivot, shape.points[0]].join(' ')" />
            </template>
            <polygon v-if="dragged" class="new" :points="dragged.join(' ')" />
            <polyline v-if="corners.length" class="new" :points="[...corners, at].join(' ')" />
          </svg>
          <template v-for="(shape, index) in shown">
            <span v-if="shape.name" class="tag" :class="shape.sort" :style="placed(topLeft(shape.points))">{{ shape.name }}</span>
            <i v-for="(point, corner) in shape.points" :class="shape.sort" :style="placed(point)" @pointerdown.stop="hold($event, index, corner)"></i>
          </template>
          <i v-for="point in corners" class="new" :style="placed(point)"></i>
        </div>
      </div>
      <button type="button" class="zoom" data-icon="zoom_in" :aria-label="words.zoom" @click="zoomIn">{{ zoom }}×</button>
    </div>`,
  computed: {
    shown() {
      return this.shapes.map((shape, index) => (this.held?.index === index ? { ...shape, points: this.reshaped(shape) } : shape));
    },
    pivot() {
      return this.shown.find((shape) => shape.sort === "pivot")?.points[0];
    },
    dragged() {
      const isDrag = this.from && this.tool !== "point" && !this.corners.length && this.apartPx(this.from, this.at) > CLICK_PX;
      return isDrag ? rectangle(this.from, this.at) : null;
    },
  },
  watch: {
    tool() {
      this.corners = [];
    },
    shapes() {
      if (!this.held?.pressed) this.held = null;
    },
  },
  methods: {
    place(event) {
      const box = this.$refs.sheet.getBoundingClientRect();
      return [within((event.clientX - box.left) / box.width), within((event.clientY - box.top) / box.height)];
    },
    apartPx([a, b], [c, d]) {
      return Math.hypot((a - c) * this.$refs.sheet.clientWidth, (b - d) * this.$refs.sheet.clientHeight);
    },
    placed: ([x, y]) => ({ left: x * 100 + "%", top: y * 100 + "%" }),
    topLeft: (points) => points.reduce((best, each) => (each[0] + each[1] < best[0] + best[1] ? each : best)),
    reshaped({ points }) {
      const { corner, to } = this.held;
      const isRectangle = points.length === 4 && String(rectangle(points[0], points[2])) === String(points);
      return isRectangle ? rectangle(points[(corner + 2) % 4], to) : points.with(corner, to);
    },
    press(event) {
      if (event.button) return;
      this.$refs.sheet.setPointerCapture(event.pointerId);
      this.from = this.at = this.place(event);
    },
    hold(event, index, corner) {
      this.$refs.sheet.setPointerCapture(event.pointerId);
      this.held = { index, corner, to: this.shapes[index].points[corner], pressed: true };
    },
    move(event) {
      this.at = this.place(event);
      if (this.held?.pressed) this.held.to = this.at;
    },
    release(event) {
      this.move(event);
      if (this.held?.pressed) {
        this.held.pressed = false;
        this.$emit("moved", { index: this.held.index, points: this.shown[this.held.index].points });
      } else if (this.dragged) this.$emit("drawn", { points: this.dragged });
      else if (this.from && this.tool === "point") this.$emit("drawn", { points: [this.at] });
      else if (this.from && this.tool === "outline") this.addCorner();
      this.from = null;
    },
    addCorner() {
      if (!this.corners.length || this.apartPx(this.corners[0], this.at) > CLOSE_PX) return this.corners.push(this.at);
      if (this.corners.length > 2) this.$emit("drawn", { points: this.corners });
      this.corners = [];
    },
    forget() {
      this.from = this.held = null;
    },
    zoomIn() {
      this.zoom = ZOOMS[(ZOOMS.indexOf(this.zoom) + 1) % ZOOMS.length];
    },
  },
};
