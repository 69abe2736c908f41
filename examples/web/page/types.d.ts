// The JSON of `client/src/view.rs` and `client/src/news.rs`, and what the page adds to it.

export type Tone = "good" | "warn" | "bad" | "";
export type Line = { text: string; tone: Tone };

export type Point = { x: number; y: number };
export type Unit = {
  id: number;
  owner: number;
  position: Point;
  goal: Point;
  hp: number;
  shot: Point | null;
};
export type Member = { seat: number; name: string; isReady: boolean; isAway: boolean };

export type Army = {
  name: string;
  pilot: "bot" | "person" | "away" | "gone";
  base: Point;
  units: number;
  orders: number;
  score: number;
};

export type View = {
  status: "connecting" | "lobby" | "starting" | "loading" | "playing" | "closed";
  seat: number | null;
  members: Member[];
  armies: Army[];
  winners: number[];
  secondsLeft: number;
  tick: number;
  isDiverged: boolean;
  verifiedAt: number | null;
  rtt: number | null;
  delay: number;
  isPredicting: boolean;
  waitingOrders: number;
  bytesReceived: number;
  rules: { field: number; hillRadius: number; maxHp: number };
  picture: {
    tick: number;
    fraction: number;
    hill: Point;
    hillMovesIn: number | null;
    units: Unit[];
    previous: Unit[];
  };
};

export type Cause =
  | "started"
  | "full"
  | "expired"
  | "left"
  | "displaced"
  | "unknown"
  | "ended"
  | "unreachable"
  | "outdated"
  | "other";

export type Closed = { kind: "closed"; cause: Cause; why: string };

export type News =
  | Closed
  | { kind: "welcomed" }
  | { kind: "dropped"; why: string }
  | { kind: "trouble"; why: string }
  | { kind: "desync"; tick: number }
  | { kind: "repaired"; replaced: Unit[] }
  | { kind: "lost"; count: number }
  | { kind: "rematch"; id: string }
  | { kind: "chat"; seat: number | null; name: string; line: string };

/** A view, with what the page remembers of the connection. */
export type State = View & {
  isWatcher: boolean;
  wasWelcomed: boolean;
  /** For how many seconds an open connection has been silent; 0 while that is not unusual. */
  silence: number;
  lostOrders: number;
  closed: Closed | undefined;
};
