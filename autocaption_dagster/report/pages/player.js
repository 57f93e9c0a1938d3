// Plays a video, or a clip's own span of a long file. Every time here counts from the clip's start.
"use strict";

const LAST_FRAME_S = 0.05; // Any nearer to a clip's end, and the next clip's first frame may show.
const UNPLAYABLE = "This browser cannot play the file, or the report's link to it leads nowhere. "
  + "`autocaption report --videos copy` puts a playable copy in the report.";

const player = {
  element: null,
  offset: 0,
  duration: 0,

  open(video) {
    const [file] = video.raw_videos;
    this.close();
    [this.offset, this.duration] = [video.offset_s, file.duration_s];
    byId("screen").style.setProperty("--shape", file.width / file.height);
    fill(byId("frames"), video.frames && [0, 1, 2, 3].map((number) => still(video.frames, file, number)));
    if (!video.player) return this.giveWay(video.no_player);

    const element = make("video", { src: video.player, playsinline: "", loop: "", click: () => this.toggle() });
    const on = (event, act) => element.addEventListener(event, () => element === this.element && act());
    on("error", () => this.giveWay(UNPLAYABLE));
    // A browser that can play only the sound reports no error, but a width of 0.
    on("loadeddata", () => element.videoWidth || this.giveWay(UNPLAYABLE));
    on("play", () => this.follow());
    for (const event of ["timeupdate", "pause", "volumechange"]) on(event, () => this.show());
    this.element = element;
    fill(byId("no-player"));
    byId("screen").prepend(element);
    byId("media").classList.add("playable");
    this.seek(0);
  },
  close() {
    this.element?.pause();
    this.element?.remove();
    this.element = null;
    byId("media").classList.remove("playable");
  },
  giveWay(why) {
    this.close();
    fill(byId("no-player"), notice(why));
  },

  get time() {
    return this.element ? this.element.currentTime - this.offset : 0;
  },
  seek(time) {
    if (!this.element) return;
    // A time on the very edge of a frame may round to the frame before.
    this.element.currentTime = this.offset + Math.max(0.001, Math.min(time, this.duration - 2 * LAST_FRAME_S));
    this.show();
  },
  play() {
    this.element?.play().catch(() => {}); // A pause interrupts it, and a fault has its own event.
  },
  toggle() {
    if (this.element?.paused) this.play();
    else this.element?.pause();
  },
  mute() {
    if (this.element) this.element.muted = !this.element.muted;
  },
  follow() {
    this.show();
    if (this.element && !this.element.paused) requestAnimationFrame(() => this.follow());
  },
  show() {
    if (!this.element) return;
    if (this.time < -LAST_FRAME_S || this.time > this.duration - LAST_FRAME_S) return this.seek(0);
    const time = Math.max(0, this.time);
    byId("play").textContent = this.element.paused ? "Play" : "Pause";
    byId("mute").textContent = this.element.muted ? "Unmute" : "Mute";
    byId("time").textContent = `${clock(time)} / ${clock(this.duration)}`;
    byId("position-in-video").value = time / this.duration;
    showTime(time);
  },
};

function still(strip, file, number) {
  const shape = `aspect-ratio: ${file.width} / ${file.height}`;
  const picture = `background: url(${strip}) ${(100 * number) / 3}% 0 / 400%`;
  return make("div", { style: `${shape}; ${picture}`, role: "img", "aria-label": `Frame ${number + 1}` });
}

byId("play").addEventListener("click", () => player.toggle());
byId("mute").addEventListener("click", () => player.mute());
byId("enlarge").addEventListener("click", () => (
  document.fullscreenElement ? document.exitFullscreen() : byId("media").requestFullscreen()
));
byId("position-in-video").addEventListener("input", ({ target }) => player.seek(target.value * player.duration));
