// The open answer's mark on its way to the server. The browser keeps it until the server has it on disk.

import { call, kept, query, status, write } from "./common.js";

const PREFIX = `draft ${query.get("a")} ${query.get("item")} `;
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

export class Draft {
  #sending = null;

  constructor({ key, version, mark, comment }, onSaved, onRefused) {
    Object.assign(this, { key, version, mark, comment, onSaved, onRefused, stored: { mark, comment }, sent: null });
  }

  // One that a page left behind when it was closed, or lost its server.
  static leftBehind() {
    const [name] = kept.names(PREFIX);
    return name && kept.get(name);
  }

  get isSaved() {
    return !this.sent && same(this.stored, { mark: this.mark, comment: this.comment });
  }

  change(values) {
    Object.assign(this, values);
    if (this.isSaved) this.forget();
    else kept.set(PREFIX + this.key, this);
    status(this.isSaved ? "Saved" : "Not saved yet", this.isSaved);
  }

  forget() {
    kept.drop(PREFIX + this.key);
  }

  // True once all is on disk.
  save() {
    return (this.#sending ??= this.#send().finally(() => (this.#sending = null)));
  }

  async #send() {
    while (!this.isSaved) {
      // After a failure the very same save goes again, since it may have arrived.
      this.change({ sent: this.sent ?? { mark: this.mark, comment: this.comment } });
      const { key, version, sent, stored } = this;
      const save = { key, version, comment: sent.comment, mark: same(sent.mark, stored.mark) ? null : sent.mark };
      try {
        const reply = await call("save", { saves: [save] });
        this.change({ version: reply.answers[0].version, stored: sent, sent: null });
        this.onSaved(reply);
      } catch (error) {
        status("Not saved", false);
        if (error.refused) await this.onRefused(error, this);
        else write("#trouble", `Not saved. ${error.message} What you entered is kept here, and is saved when it is back.`);
        return false;
      }
      write("#trouble", "");
    }
    return true;
  }
}
