// The real `starling serve`, on databases made in the PostgreSQL of DATABASE_URL.

import { execFileSync, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const BINARY = process.env.STARLING_BINARY ?? "../../target/debug/starling";
/** Without the settings of whoever runs the tests. */
const ENVIRONMENT = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !name.startsWith("STARLING_")),
);

export interface Server {
  url: string;
  stop(): Promise<void>;
}

export class Database {
  private static made = 0;

  private constructor(readonly url: string) {}

  static empty(): Database {
    const url = process.env.DATABASE_URL;
    if (!url) throw new Error("DATABASE_URL is not set: run `make test-web`");
    const name = `page_${process.pid}_${Database.made++}`;
    new Database(url).sql(`CREATE DATABASE ${name}`);
    const database = new Database(url.replace(/\/[^/?]*(?=\?|$)/, `/${name}`));
    execFileSync(BINARY, ["migrate", "--database-url", database.url], { env: ENVIRONMENT, stdio: "pipe" });
    return database;
  }

  static withPosts(): Database {
    const database = Database.empty();
    database.sql(readFileSync("tests/posts.sql", "utf8"));
    return database;
  }

  /** Gives each row, with a bar between its columns. */
  sql(input: string): string[] {
    const output = execFileSync("psql", ["-XqAt", "-v", "ON_ERROR_STOP=1", this.url], {
      input,
      encoding: "utf8",
    });
    return output.split("\n").filter(Boolean);
  }

  async serve(options: string[] = [], address = "127.0.0.1:0"): Promise<Server> {
    const server = spawn(BINARY, ["serve", "--database-url", this.url, "--listen", address, ...options], {
      env: ENVIRONMENT,
      stdio: ["ignore", "pipe", "inherit"],
    });
    const ended = new Promise((resolve) => server.on("exit", resolve));
    const stop = async (): Promise<void> => {
      server.kill("SIGKILL");
      await ended;
    };
    for await (const line of createInterface(server.stdout)) {
      const url = /http:\S+/.exec(line)?.[0];
      if (url) return { url, stop };
    }
    throw new Error("starling serve ended before it listened");
  }
}
