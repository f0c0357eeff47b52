import { EventEmitter } from 'node:events'
import type * as api from '../../index.js'
import { host, request, unwrap } from './call.js'
import { failure } from './error.js'
import type { Outcome, WatcherHandle } from './native.js'
import { decode, decodeNow } from './reply.js'
import { clearInterval, LONGEST_TIMER_MS, nextTurn, setInterval } from './timers.js'

type OnClose = (watcher: Watcher) => Promise<void>
type Start = (wakeListener: () => void) => Promise<Outcome<WatcherHandle>>

export class Watcher extends EventEmitter<api.WatcherEvents> implements api.Watcher {
  readonly #handle: WatcherHandle
  readonly #onClose: OnClose
  readonly #keepAlive = setInterval(() => {}, LONGEST_TIMER_MS)
  #head: api.Head
  /** Starts a turn late, so that whoever awaited the watcher has added their listeners. */
  #emitting = nextTurn()
  #closing?: Promise<void>

  static async start(start: Start, onClose: OnClose = async () => {}): Promise<Watcher> {
    let wakeListener = (): void => {}
    const watcher = new Watcher(unwrap(await start(() => wakeListener())), onClose)
    wakeListener = () => void watcher.#emitWaiting()
    wakeListener()
    return watcher
  }

  private constructor(handle: WatcherHandle, onClose: OnClose) {
    super()
    this.#handle = handle
    this.#onClose = onClose
    this.#head = decodeNow(handle.firstHead())
    this.#followListeners()
  }

  get head(): api.Head {
    return { ...this.#head }
  }

  get mode(): 'native' | 'polling' {
    return this.#handle.isPolling() ? 'polling' : 'native'
  }

  async flush(): Promise<void> {
    const outcome = await this.#handle.flush()
    await this.#emitWaiting()
    unwrap(outcome)
  }

  async mark(): Promise<string> {
    return unwrap(await this.#handle.mark())
  }

  async changedSince(mark: string): Promise<api.ChangedPaths> {
    return decode(unwrap(await this.#handle.changedSince(request({ mark }))))
  }

  ref(): this {
    this.#keepAlive.ref()
    return this
  }

  unref(): this {
    this.#keepAlive.unref()
    return this
  }

  close(): Promise<void> {
    clearInterval(this.#keepAlive)
    this.#closing ??= this.#handle
      .close(host())
      .then(unwrap<void>)
      .then(() => this.#onClose(this))
    return this.#closing
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  override removeAllListeners(...event: Parameters<EventEmitter['removeAllListeners']>): this {
    super.removeAllListeners(...event)
    this.#followListeners()
    return this
  }

  readonly #onNewListener = (event: string | symbol): void => {
    if (event === 'statusUpdated') this.#handle.wantStatus(true)
  }

  readonly #onRemoveListener = (): void => {
    this.#handle.wantStatus(this.listenerCount('statusUpdated') > 0)
  }

  /** Rust computes a status only while someone listens for it. */
  #followListeners(): void {
    const emitter = this as EventEmitter
    emitter.off('newListener', this.#onNewListener).on('newListener', this.#onNewListener)
    emitter.off('removeListener', this.#onRemoveListener).on('removeListener', this.#onRemoveListener)
    this.#onRemoveListener()
  }

  #emitWaiting(): Promise<void> {
    this.#emitting = this.#emitting.then(async () => {
      for (const [name, reply] of this.#handle.takeEvents()) {
        const argument = await decode(reply)
        if (!this.#closing) this.#deliver(name, argument)
      }
    })
    return this.#emitting
  }

  #deliver(name: string, argument: unknown): void {
    if (name === 'ended') return void this.close()
    if (name === 'headUpdated') this.#head = { ...(argument as api.WatcherEvents['headUpdated'][0]).head }
    const emitter = this as EventEmitter
    try {
      if (name === 'error') this.#report(failure(argument as Parameters<typeof failure>[0]))
      else if (argument === null) emitter.emit(name)
      else emitter.emit(name, argument)
    } catch (error) {
      // A listener's exception is uncaught, as with any emitter, but must not cost the events after it.
      process.nextTick(() => {
        throw error
      })
    }
  }

  /** An 'error' that nobody listens for would end the host. */
  #report(error: api.GitkeelError): void {
    if (this.listenerCount('error') > 0) this.emit('error', error)
    else process.emitWarning(error)
  }
}
