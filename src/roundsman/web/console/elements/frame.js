// The server beats every second. Silence for this long is a lost connection, whatever the socket believes.
const LOST_AFTER_MS = 5000;
const SOUND_EVERY_MS = 4000;
const SILENCED = "roundsman-silenced";
const PITCHES_HZ = { low: [523], medium: [659, 523], high: [880, 659, 880], critical: [988, 784, 988, 784, 988], lost: [392, 262] };

const silenced = () => JSON.parse(localStorage.getItem(SILENCED) ?? "[]");

export default {
  props: { fixed: Object, words: Object, first: Object },
  emits: ["acknowledge"],
  data() {
    return { now: this.first, lost: false, open: false, blocked: false, justChanged: false, silenced: silenced() };
  },
  template: `
    <header class="frame">
      <div v-if="open" class="scrim" @click="open = false"></div>
      <nav :class="{ open }">
        <a class="brand" href="/"><img :src="fixed.mark" alt="">Roundsman</a>
        <a v-for="page in fixed.menu" :href="page.path" :data-icon="page.icon" :aria-current="isHere(page.path) ? 'page' : null">
          <span class="grow">{{ page.title }}</span>
          <span v-if="page.path === '/alarms' && now.count" class="count">{{ now.count }}</span>
        </a>
        <span class="grow"></span>
        <a v-for="(own, code) in fixed.languages" :href="'/language/' + code" data-icon="translate" @click.prevent="speak(code)">{{ own }}</a>
        <form method="post" action="/logout">
          <div class="grow"><div class="who">{{ fixed.who }}</div><div class="small">{{ fixed.role }}</div></div>
          <button data-icon="logout" :title="words.signOut" :aria-label="words.signOut"></button>
        </form>
      </nav>
      <div class="bar">
        <button class="menu" data-icon="menu" :aria-label="words.menu" @click="open = true"><span v-if="now.count" class="count">{{ now.count }}</span></button>
        <strong>{{ fixed.site }}</strong>
        <span v-if="fixed.simulated" class="simulated">{{ words.simulated }}</span>
        <span class="grow"></span>
        <button v-if="blocked" class="sound blocked" data-icon="volume_off" :aria-label="words.soundBlocked">
          <span class="wide">{{ words.soundBlocked }}</span><span class="narrow">{{ words.noSound }}</span>
        </button>
        <button v-else class="sound" data-icon="volume_up" :title="words.soundOn" :aria-label="words.soundOn" @click="play('medium')"></button>
        <time class="wide" :title="fixed.zone">{{ now.clock }}</time>
      </div>
      <div v-if="lost" class="banner lost" role="alert" data-icon="cloud_off">
        <div class="grow"><strong>{{ words.lost }}</strong> <span>{{ words.lostSince.replace("{time}", now.clock) }}</span></div>
      </div>
      <div v-else-if="now.top" class="banner" :class="['tone-' + now.top.priority, { calling: now.top.calling }]" :data-icon="now.top.icon">
        <a class="grow" :href="'/alarms/' + now.top.id" role="alert">
          <strong>{{ now.top.rank }} · {{ now.top.where }}</strong> <span>{{ now.top.message }}</span>
        </a>
        <span class="when wide">{{ now.top.when }}</span>
        <div class="line">
          <a v-if="now.more" class="more" href="/alarms">{{ now.more }}</a>
          <button v-if="sounding && !blocked" @click="silence">{{ words.silence }}</button>
          <button v-if="fixed.mayAnswer && !now.top.seen" :disabled="justChanged" class="main" @click="$emit('acknowledge', now.top.id)">{{ words.acknowledge }}</button>
        </div>
      </div>
      <div v-else class="banner calm" data-icon="notifications_none">{{ words.calm }}</div>
      <div v-for="stall in now.stalls" class="strip tone-fail" data-icon="report">{{ stall }}</div>
      <a v-if="now.suppressed.length" class="strip tone-info" href="/alarms#suppressed" data-icon="notifications_paused">{{ now.suppressed }}</a>
    </header>`,
  computed: {
    sounding() {
      return Object.entries(this.now.calls).some(([key, stands]) => stands && !this.silenced.includes(key));
    },
  },
  watch: {
    // The second half of a double click must not acknowledge the next alarm unread.
    "now.top.id"() {
      this.justChanged = true;
      clearTimeout(this.settling);
      this.settling = setTimeout(() => (this.justChanged = false), 700);
    },
    lost(lost) {
      document.body.classList.toggle("is-lost", lost);
      if (lost) this.play("lost");
    },
  },
  mounted() {
    this.heardAt = this.tickedAt = performance.now();
    this.soundedAt = -SOUND_EVERY_MS;
    // A browser allows sound only after a click or a key, so the frame says when it has none.
    this.audio = new AudioContext();
    const noteSound = () => (this.blocked = this.audio.state !== "running");
    this.audio.onstatechange = noteSound;
    setTimeout(noteSound, 500);
    for (const gesture of ["click", "keydown"]) document.addEventListener(gesture, () => this.audio.resume());
    window.addEventListener("storage", () => (this.silenced = silenced()));
    setInterval(this.tick, 500);
    setTimeout(this.keepTrying);
  },
  methods: {
    beat(state) {
      const isNew = Object.keys(state.calls).some((key) => !(key in this.now.calls));
      Object.assign(this, { now: state, lost: false, heardAt: performance.now() });
      if (isNew) this.play(state.top.priority); // also one that has cleared already
      this.soundIfDue(); // a hidden tab's timers are slowed, and its messages are not
    },
    tick() {
      // After this tab was itself held up, the waiting beats get a turn first.
      const wasHeldUp = performance.now() - this.tickedAt > 2000 && !document.hidden;
      this.tickedAt = performance.now();
      if (!wasHeldUp && this.tickedAt - this.heardAt > LOST_AFTER_MS) this.lost = true;
      this.soundIfDue();
    },
    soundIfDue() {
      if (this.sounding && !this.lost && performance.now() - this.soundedAt > SOUND_EVERY_MS) this.play(this.now.top.priority);
    },
    // NiceGUI reloads when connecting times out, which would leave an unattended screen on the browser's error page.
    keepTrying() {
      window.socket.off("connect_error");
      window.socket.on("connect_error", async (error) => {
        const answer = await fetch("/api/v1/site").catch(() => null);
        const isForgotten = error.message === "Implicit handshake failed";
        if (answer && (isForgotten || answer.status === 401)) location.reload();
        else if (isForgotten) setTimeout(() => window.socket.connect(), 2000);
      });
    },
    play(kind) {
      if (this.audio.state !== "running") return;
      this.soundedAt = performance.now();
      PITCHES_HZ[kind].forEach((frequency, place) => {
        const start = this.audio.currentTime + 0.2 * place;
        const tone = new OscillatorNode(this.audio, { type: "triangle", frequency });
        const volume = new GainNode(this.audio, { gain: 0 });
        volume.gain.setTargetAtTime(0.5, start, 0.005).setTargetAtTime(0, start + 0.14, 0.015);
        tone.connect(volume).connect(this.audio.destination);
        tone.start(start);
        tone.stop(start + 0.25);
      });
    },
    silence() {
      this.silenced = Object.keys(this.now.calls);
      localStorage.setItem(SILENCED, JSON.stringify(this.silenced));
    },
    speak(code) {
      location.href = `/language/${code}?next=${encodeURIComponent(location.pathname + location.search)}`;
    },
    isHere(path) {
      const here = location.pathname;
      return here === path || (path === "/" ? /^\/(points\/|results\/|plan$)/.test(here) : here.startsWith(path + "/"));
    },
  },
};
