const Pin = {
  props: { tile: Object },
  template: `
    <a class="pin" :class="['tone-' + tile.tone, { calling: tile.calling }]" :href="'/points/' + encodeURIComponent(tile.name)"
      :data-icon="tile.icon" :title="[tile.location, tile.state, tile.why, ...tile.flags].filter(Boolean).join(' · ')">
      <span>{{ tile.name }}</span> <b>{{ tile.reading === "—" ? tile.state : tile.reading }} {{ tile.unit }}</b>
      <span v-for="flag in tile.flags" class="badge tone-info">{{ flag }}</span>
    </a>`,
};

export default {
  components: { Pin },
  props: { first: Object, unpinned: String },
  emits: ["place"],
  data: () => ({ tiles: {}, pins: [], aiming: false }),
  template: `
    <div class="stack">
      <div v-if="pins.some(([, at]) => !at)" class="line">
        <span class="muted">{{ unpinned }}</span>
        <pin v-for="[name] in pins.filter(([, at]) => !at).reverse()" :key="name" :tile="tiles[name]" />
      </div>
      <div class="panel plan-scroller">
        <div class="plan" :class="{ aiming }">
          <img src="/pictures/plan" alt="" @click="place">
          <div v-for="[name, [x, y]] in pins.filter(([, at]) => at)" :key="name" class="spot" :style="{ '--x': x, '--y': y }">
            <pin :tile="tiles[name]" />
          </div>
        </div>
      </div>
    </div>`,
  created() {
    this.take(this.first);
  },
  methods: {
    take({ tiles = [], layout }) {
      for (const tile of tiles) this.tiles[tile.name] = Vue.markRaw(tile);
      if (layout) this.pins = layout.pins;
    },
    aim(aiming) {
      this.aiming = aiming;
      if (aiming) this.$el.scrollIntoView({ block: "center" });
    },
    place({ offsetX, offsetY, target }) {
      const share = (offset, size) => Math.min(1, Math.max(0, offset / size));
      if (this.aiming) this.$emit("place", [share(offsetX, target.width), share(offsetY, target.height)]);
    },
  },
};
