import LivePicture from "live-picture";

const TONES = { alarm: ["high", "error"], fail: ["fail", "cancel"], unknown: ["unknown", "help"], normal: ["plain", "check"], off: ["plain", "pause"] };

const Tile = {
  components: { LivePicture },
  props: { tile: Object, recent: Number },
  template: `
    <a class="tile" :class="['tone-' + tile.tone, { calling: tile.calling, stale: tile.stale }]" :href="'/points/' + encodeURIComponent(tile.name)">
      <live-picture :name="tile.name" :stamp="tile.picture" :state="tile.tone + tile.state" :blank="tile.blank" />
      <div class="marks">
        <span v-if="tile.tone !== 'plain' || tile.reading === '—'" class="badge solid" :data-icon="tile.icon">{{ tile.state }}</span>
        <span v-for="flag in tile.flags" class="badge tone-info">{{ flag }}</span>
      </div>
      <div class="about">
        <div class="strong cut" :title="tile.name">{{ tile.name }}</div>
        <div class="small muted cut" :title="tile.location">{{ tile.location || "\u00a0" }}</div>
        <div class="value">
          <span class="reading cut">{{ tile.reading }} <small>{{ tile.unit }}</small></span>
          <svg :viewBox="'0 0 ' + recent + ' 100'" preserveAspectRatio="none" aria-hidden="true">
            <path v-for="(path, kind) in tile.spark" :key="kind" :class="kind" :d="path" />
          </svg>
        </div>
        <div class="small foot"><span class="why cut grow" :title="tile.why">{{ tile.why }}</span><time class="muted">{{ tile.when }}</time></div>
      </div>
    </a>`,
};

const Group = {
  components: { Tile },
  props: { group: Object, tiles: Object, columns: Number, recent: Number },
  template: `
    <section :class="{ attention: group.key === null }" :style="{ '--span': group.key === null ? columns : Math.min(columns, group.names.length) }">
      <h2 class="cut">{{ group.title }} <span class="muted">{{ group.size }}</span></h2>
      <tile v-for="name in group.names" :key="name" :tile="tiles[name]" :recent="recent" />
    </section>`,
};

export default {
  components: { Group },
  props: { first: Object, words: Object, wanted: Object, recent: Number },
  emits: ["want", "more"],
  data() {
    return { tiles: Vue.shallowReactive({}), layout: null, want: { ...this.wanted }, columns: this.fitting(innerWidth - 260), TONES };
  },
  template: `
    <div class="overview stack">
      <div v-if="layout.counts.length || want.text || want.area" class="line no-print">
        <button v-for="[key, title, count] in layout.counts" class="chip" :class="'tone-' + TONES[key][0]" :data-icon="TONES[key][1]"
          :aria-pressed="want.standing === key" @click="want.standing = want.standing === key ? '' : key">{{ title }} <b>{{ count }}</b></button>
        <span class="grow"></span>
        <div class="line filters">
          <select v-if="layout.areas.length > 1" v-model="want.area" :aria-label="words.area">
            <option value="">{{ words.areas }}</option>
            <option v-for="area in layout.areas" :value="area">{{ area }}</option>
          </select>
          <input v-model="want.text" type="search" maxlength="200" :placeholder="words.find" :aria-label="words.find">
        </div>
      </div>
      <div class="groups" :style="{ '--columns': columns }">
        <group v-for="group in layout.groups" :key="String(group.key)" :group="group" :tiles="tiles" :columns="columns" :recent="recent" />
      </div>
      <div v-if="!layout.groups.length && Object.values(want).some(Boolean)" class="empty" data-icon="search_off">{{ words.none }}</div>
      <div v-if="layout.rest" class="line muted">{{ layout.rest }} <button v-if="layout.mayGrow" class="chip tone-plain" @click="$emit('more')">{{ words.more }}</button></div>
    </div>`,
  watch: {
    want: {
      deep: true,
      handler(want) {
        const query = new URLSearchParams(Object.entries(want).filter(([, value]) => value)).toString();
        history.replaceState(null, "", query ? `/?${query}` : "/"); // so that a screen can be left on its own area
        this.$emit("want", { ...want });
      },
    },
  },
  created() {
    this.take(this.first);
  },
  mounted() {
    new ResizeObserver(([entry]) => requestAnimationFrame(() => (this.columns = this.fitting(entry.contentRect.width)))).observe(this.$el);
  },
  methods: {
    take({ tiles = [], layout }) {
      for (const tile of tiles) this.tiles[tile.name] = Vue.markRaw(tile);
      if (layout) this.layout = Vue.markRaw(layout);
    },
    fitting: (width) => Math.max(2, Math.floor(width / 228)),
  },
};
