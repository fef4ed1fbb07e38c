import { batch, computed, type ReadonlySignal, signal } from "@preact/signals";
import { apiKey, type Call, type Problem, problemOf, send } from "../api";

const all: Resource<unknown, Call>[] = [];

/** An answer of the server that follows the view. A request that is no longer wanted is cancelled. */
export class Resource<T, C extends Call = Call> {
  /** The last answer with the call that it answers. It stays while the next one loads. */
  readonly latest = signal<{ call: C; answer: T } | null>(null);
  readonly answer = computed(() => this.latest.value?.answer);
  readonly problem = signal<Problem | null>(null);
  /** Whether `latest` answers an earlier view. A refresh does not count. */
  readonly loading = signal(false);
  private readonly call: ReadonlySignal<C | null>;
  private pending: AbortController | null = null;

  /** `describe` gives null while there is nothing to ask. */
  constructor(describe: () => C | null) {
    this.call = computed(describe);
    const identity = computed(() => JSON.stringify([this.call.value, apiKey.value]));
    identity.subscribe(() => this.restart());
    all.push(this);
  }

  /** Asks again, unless the last request is still on its way. */
  refresh(): void {
    const call = this.call.peek();
    if (call && !this.pending) void this.load(call);
  }

  private restart(): void {
    const call = this.call.peek();
    this.pending?.abort();
    this.pending = null;
    this.loading.value = call !== null;
    this.problem.value = null;
    if (call) void this.load(call);
    else this.latest.value = null;
  }

  private async load(call: C): Promise<void> {
    const request = new AbortController();
    this.pending = request;
    const [latest, problem] = await send<T>(call, request.signal).then(
      (answer) => [{ call, answer }, null] as const,
      (error) => [null, problemOf(error)] as const,
    );
    if (request.signal.aborted) return;
    this.pending = null;
    batch(() => {
      this.latest.value = latest;
      this.problem.value = problem;
      this.loading.value = false;
    });
  }
}

export function retryFailed(): void {
  for (const resource of all) if (resource.problem.peek()) resource.refresh();
}
