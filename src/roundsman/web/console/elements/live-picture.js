// A point's latest picture. Only pictures that can be seen are fetched, and at a modest rate,
// since each costs the server a decoding. One that is missing, or whose point has just changed state, goes first.
const ROUTINE_EVERY_MS = 250; // for the whole page
const SAME_EVERY_MS = 1000; // for any one picture
const MOST_AT_ONCE = 3; // a browser has six connections, and links must still open
const GIVE_UP_MS = 15000;

const visible = new Set();
const pictures = new WeakMap();
const fetching = new Set();
let routineAt = 0;

const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) visible[isIntersecting ? "add" : "delete"](pictures.get(target));
  fetchNext();
});

async function fetchNext() {
  if (fetching.size >= MOST_AT_ONCE || document.hidden || document.body.classList.contains("is-lost")) return;
  const now = performance.now();
  const isDue = (each) => each.stamp && each.asked !== each.wanted && now - each.askedAt > SAME_EVERY_MS && !fetching.has(each);
  const due = [...visible].filter(isDue);
  const urgent = due.find((each) => each.askedIn !== each.mood);
  const next = urgent ?? (now - routineAt > ROUTINE_EVERY_MS && due.sort((a, b) => a.askedAt - b.askedAt)[0]);
  if (!next) return;
  if (!urgent) routineAt = now;
  fetching.add(next);
  const fetched = next.fetch();
  fetchNext();
  await fetched;
  fetching.delete(next);
  fetchNext();
}
setInterval(fetchNext, 100);

export default {
  props: { name: String, stamp: Number, state: String, blank: String, view: { default: "marked" }, size: { default: "small" } },
  data: () => ({ source: null }),
  template: `<div class="live" :data-icon="source ? null : blank"><img v-if="source" :src="source" :alt="name"></div>`,
  computed: {
    mood() {
      return `${this.view} ${this.state}`;
    },
    wanted() {
      return `${this.mood} ${this.stamp}`;
    },
  },
  watch: {
    stamp(stamp) {
      if (!stamp) this.show(null);
    },
  },
  mounted() {
    this.askedAt = -Infinity;
    pictures.set(this.$el, this);
    observer.observe(this.$el);
  },
  beforeUnmount() {
    observer.unobserve(this.$el);
    visible.delete(this);
    this.show(null);
  },
  methods: {
    async fetch() {
      Object.assign(this, { asked: this.wanted, askedIn: this.mood, askedAt: performance.now() });
      try {
        const path = `/pictures/live/${encodeURIComponent(this.name)}?view=${this.view}&size=${this.size}`;
        const answer = await fetch(path, { signal: AbortSignal.timeout(GIVE_UP_MS) });
        const picture = answer.status === 200 ? await answer.blob() : null;
        this.show(this.stamp && !this.$.isUnmounted ? picture : null);
      } catch {
        this.asked = null;
        this.show(null); // an old picture must not pass for the present one
      }
    },
    show(picture) {
      const old = this.source;
      this.source = picture && URL.createObjectURL(picture);
      if (old) setTimeout(() => URL.revokeObjectURL(old), 2000);
    },
  },
};
