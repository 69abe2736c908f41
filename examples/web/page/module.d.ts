// What wasm-bindgen makes of `client/src/lib.rs`. The server builds and serves `module.js` itself.

export default function init(): Promise<unknown>;

export class Session {
  constructor(url: string, ticket: string, isWatcher: boolean);
  poll(): string;
  view(): string;
  order(units: Uint32Array, x: number, y: number): void;
  say(line: string): void;
  setName(name: string): void;
  setReady(isReady: boolean): void;
  setPredicting(isPredicting: boolean): void;
  setUnplugged(isUnplugged: boolean): void;
  corrupt(): void;
  leave(): void;
  free(): void;
}
