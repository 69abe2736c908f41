// Draws the battle. Nothing here affects the match, so it is free to use floats and the clock.

import { colourOf } from "./dom.js";

/** @import { Point, Unit, View } from "./types.js" */
/** @import { Controls } from "./controls.js" */

const WHITE = "#e4eaf5";
const GREEN = "#5ee6a8";
const AMBER = "#ffc857";
const HILL_WARNING_SECONDS = 5;
/** The field is drawn this many units wide, whatever the canvas's size. */
const SIDE = 1000;
const DART = new Path2D("M10 0 L-6.5 6.5 L-3 0 L-6.5 -6.5 Z");
/** The slopes of the hill, as on a map. They are only for looks. */
const CONTOURS = [135, 185, 245, 315, 395, 485, 585].map((radius) => {
  const path = new Path2D();
  for (let step = 0; step <= 120; step++) {
    const angle = (step * Math.PI) / 60;
    const wobble = Math.sin(3 * angle + radius / 170) + 0.5 * Math.sin(5 * angle - radius / 110);
    const reach = radius + (radius - 70) * 0.11 * wobble;
    path.lineTo(reach * Math.cos(angle), reach * Math.sin(angle));
  }
  return path;
});

/** @param {Point} from @param {Point} to @param {number} part */
const between = (from, to, part) => ({
  x: from.x + (to.x - from.x) * part,
  y: from.y + (to.y - from.y) * part,
});

export class Field {
  #pen;
  /** Drawing units for each of the world's. */
  #scale = 1;
  #tick = 0;
  /** Each unit's place and heading, as drawn. @type {Map<number, Point & {angle: number}>} */
  #poses = new Map();
  /** @type {{start: number, ms: number, draw: (age: number) => void}[]} */
  #effects = [];

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    const pen = canvas.getContext("2d");
    if (!pen) throw new Error("this browser can't draw on a canvas");
    this.#pen = pen;
  }

  /** @param {View} view @param {Controls} controls */
  draw(view, controls) {
    const { canvas } = this.#pen;
    const pixels = Math.round(canvas.clientWidth * devicePixelRatio);
    if (canvas.width !== pixels || canvas.height !== pixels) canvas.width = canvas.height = pixels;
    this.#pen.setTransform(pixels / SIDE, 0, 0, pixels / SIDE, 0, 0);
    this.#pen.clearRect(0, 0, SIDE, SIDE);
    this.#scale = SIDE / view.rules.field;

    if (view.armies.length === 0) return;
    this.#drawTerrain(view.picture.hill);
    this.#drawHill(view);
    this.#drawBases(view);
    if (view.picture.tick !== this.#tick && view.winners.length === 0) this.#noteFighting(view);
    this.#tick = view.picture.tick;
    this.#pose(view);
    this.#drawEffects();
    for (const unit of view.picture.units) {
      this.#drawUnit(unit, unit.hp / view.rules.maxHp, controls.selected.has(unit.id));
    }
    this.#labelHill(view);
    if (controls.box) this.#drawBox(...controls.box);
  }

  /** Answers an order at once, ahead of the input delay. @param {Point} to */
  markOrder(to) {
    this.#play(500, (age) => this.#ring(to, 26 - 20 * age, WHITE, 2));
  }

  /** Shows each unit's way back from where a diverged world had it. @param {Unit[]} wrong */
  markRepair(wrong) {
    this.#play(2200, (age) => {
      for (const { id, position } of wrong) {
        const pose = this.#poses.get(id);
        if (!pose) continue;
        const ghost = between(position, pose, age ** 3);
        this.#line(ghost, pose, `${GREEN}70`, 1);
        this.#ring(ghost, 5, GREEN, 1.5);
      }
    });
  }

  /** @param {number} ms @param {(age: number) => void} draw Gets an age from 0 to 1. */
  #play(ms, draw) {
    this.#effects.push({ start: performance.now(), ms, draw });
  }

  #drawEffects() {
    const now = performance.now();
    this.#effects = this.#effects.filter(({ start, ms }) => now < start + ms);
    for (const { start, ms, draw } of this.#effects) {
      const age = (now - start) / ms;
      this.#pen.globalAlpha = 1 - age ** 3;
      draw(age);
    }
    this.#pen.globalAlpha = 1;
  }

  /** @param {View} view */
  #noteFighting({ picture: { units, previous } }) {
    for (const { position, shot, owner } of units) {
      if (!shot) continue;
      this.#play(340, (age) => {
        this.#line(between(position, shot, age ** 2), shot, colourOf(owner), 1.8);
        this.#disc(shot, 4 - 3 * age, WHITE);
      });
    }
    const living = new Set(units.map((unit) => unit.id));
    for (const { position, owner } of previous.filter((unit) => !living.has(unit.id))) {
      this.#play(600, (age) => this.#ring(position, 6 + 20 * age, colourOf(owner), 4 - 3.5 * age));
      this.#play(12000, () => this.#disc(position, 4, `${colourOf(owner)}30`));
    }
  }

  /** @param {View} view */
  #pose({ picture: { units, hill, previous, fraction } }) {
    const before = new Map(previous.map((unit) => [unit.id, unit.position]));
    const old = this.#poses;
    this.#poses = new Map();
    for (const { id, position, goal, shot } of units) {
      const aim = shot ?? goal;
      const [dx, dy] = [aim.x - position.x, aim.y - position.y];
      const resting = Math.atan2(hill.y - position.y, hill.x - position.x);
      const angle = dx || dy ? Math.atan2(dy, dx) : (old.get(id)?.angle ?? resting);
      this.#poses.set(id, { ...between(before.get(id) ?? position, position, fraction), angle });
    }
  }

  /** @param {Point} hill */
  #drawTerrain({ x, y }) {
    const pen = this.#pen;
    pen.save();
    pen.translate(x * this.#scale, y * this.#scale);
    pen.fillStyle = "#6f9dff06";
    pen.strokeStyle = "#7fa8ff16";
    pen.lineWidth = 1.2;
    for (const contour of CONTOURS) {
      pen.fill(contour);
      pen.stroke(contour);
    }
    pen.restore();
  }

  /** Its rim is shared out among the armies that stand on it. @param {View} view */
  #drawHill({ picture: { hill, units }, rules }) {
    const radius = rules.hillRadius * this.#scale;
    this.#disc(hill, radius, "#8fb4ff10");
    this.#ring(hill, radius, "#8fb4ff50", 1.5);
    const holders = units
      .filter(({ position: { x, y } }) => Math.hypot(x - hill.x, y - hill.y) <= rules.hillRadius)
      .map((unit) => unit.owner)
      .sort((a, b) => a - b);
    for (const seat of new Set(holders)) {
      const [from, to] = [holders.indexOf(seat), holders.lastIndexOf(seat) + 1];
      this.#ring(hill, radius + 6, colourOf(seat), 4, from / holders.length, to / holders.length);
    }
  }

  /** Where it goes is not decided until it does, so only the time can be told. @param {View} view */
  #labelHill({ picture: { hill, hillMovesIn }, rules }) {
    const radius = rules.hillRadius * this.#scale;
    const isLeaving = hillMovesIn !== null && hillMovesIn <= HILL_WARNING_SECONDS;
    if (isLeaving) this.#ring(hill, radius + 16, AMBER, 4, 0, hillMovesIn / HILL_WARNING_SECONDS);
    const text = hillMovesIn === null ? "HILL" : `HILL · moves in ${Math.ceil(hillMovesIn)} s`;
    this.#label(text, hill, -radius - 38, isLeaving ? AMBER : WHITE, 400);
  }

  /** @param {View} view */
  #drawBases({ armies, seat, rules }) {
    armies.forEach(({ base, name }, owner) => {
      this.#disc(base, 62, `${colourOf(owner)}10`);
      this.#ring(base, 62, `${colourOf(owner)}50`, 1.5);
      const drop = base.y < rules.field / 2 ? -80 : 81;
      this.#label(owner === seat ? "YOU" : name, base, drop, colourOf(owner), 180);
    });
  }

  /** @param {string} text @param {Point} at @param {number} drop @param {string} colour @param {number} width */
  #label(text, { x, y }, drop, colour, width) {
    const pen = this.#pen;
    // At least 11 pixels, however small the field is.
    const size = Math.max(17, (11 * SIDE) / pen.canvas.clientWidth);
    pen.font = `bold ${size}px Inter, Helvetica, Arial, sans-serif`;
    pen.textAlign = "center";
    pen.textBaseline = "middle";
    pen.fillStyle = colour;
    pen.fillText(text, x * this.#scale, y * this.#scale + drop, width);
  }

  /** @param {Unit} unit @param {number} health @param {boolean} isSelected */
  #drawUnit({ id, owner, goal }, health, isSelected) {
    const [pen, pose] = [this.#pen, this.#poses.get(id)];
    if (!pose) return;
    if (isSelected) this.#line(pose, goal, `${colourOf(owner)}28`, 1);
    pen.save();
    pen.translate(pose.x * this.#scale, pose.y * this.#scale);
    pen.rotate(pose.angle);
    pen.fillStyle = colourOf(owner);
    pen.strokeStyle = isSelected ? "white" : colourOf(owner);
    pen.lineWidth = isSelected ? 3.2 : 1.6;
    pen.lineJoin = "round";
    pen.stroke(DART);
    // A unit empties as it is hurt.
    pen.globalAlpha = Math.min(health, 1);
    pen.fill(DART);
    pen.restore();
  }

  /** @param {Point} from @param {Point} to */
  #drawBox(from, to) {
    const [pen, scale] = [this.#pen, this.#scale];
    pen.beginPath();
    pen.rect(from.x * scale, from.y * scale, (to.x - from.x) * scale, (to.y - from.y) * scale);
    pen.fillStyle = `${WHITE}10`;
    pen.fill();
    this.#stroke(`${WHITE}90`, 1.2);
  }

  /** @param {Point} from @param {Point} to @param {string} colour @param {number} width */
  #line(from, to, colour, width) {
    this.#pen.beginPath();
    this.#pen.moveTo(from.x * this.#scale, from.y * this.#scale);
    this.#pen.lineTo(to.x * this.#scale, to.y * this.#scale);
    this.#stroke(colour, width);
  }

  /** @param {Point} centre @param {number} radius @param {string} colour @param {number} width */
  #ring(centre, radius, colour, width, from = 0, to = 1) {
    this.#arc(centre, radius, from, to);
    this.#stroke(colour, width);
  }

  /** @param {Point} centre @param {number} radius @param {string} colour */
  #disc(centre, radius, colour) {
    this.#arc(centre, radius, 0, 1);
    this.#pen.fillStyle = colour;
    this.#pen.fill();
  }

  /** @param {Point} centre @param {number} radius @param {number} from @param {number} to */
  #arc({ x, y }, radius, from, to) {
    this.#pen.beginPath();
    this.#pen.arc(x * this.#scale, y * this.#scale, radius, from * 2 * Math.PI, to * 2 * Math.PI);
  }

  /** @param {string} colour @param {number} width */
  #stroke(colour, width) {
    this.#pen.strokeStyle = colour;
    this.#pen.lineWidth = width;
    this.#pen.stroke();
  }
}
