// Runs before a page's own scripts. Tells how far the page has come, and gives its HTML.
(() => {
  const pending = new Map(); // timer id -> delay
  const fired = new Map(); // delay and source -> count

  // A timer that keeps firing is a poll or an animation, and not worth waiting for. Once is no proof:
  // all the timers of a sleep() helper, or of Angular's zone.js, have the same source.
  const POLL_AFTER = 3;
  for (const name of ["setTimeout", "setInterval"]) {
    const set = window[name];
    window[name] = (callback, delay, ...rest) => {
      if (typeof callback !== "function") return set(callback, delay, ...rest);
      const key = `${delay} ${Function.prototype.toString.call(callback).slice(0, 200)}`;
      const id = set(() => {
        pending.delete(id);
        fired.set(key, (fired.get(key) ?? 0) + 1);
        callback.apply(window, rest);
      }, delay);
      if ((fired.get(key) ?? 0) < POLL_AFTER) pending.set(id, Number(delay) || 0);
      return id;
    };
  }
  for (const name of ["clearTimeout", "clearInterval"]) {
    const clear = window[name];
    window[name] = (id) => {
      pending.delete(id);
      clear(id);
    };
  }

  // A fetch whose body nobody reads never finishes, so it is the reading that counts.
  let reading = 0;
  const readers = ["arrayBuffer", "blob", "json", "text"].map((name) => [Response.prototype, name]);
  for (const [prototype, name] of [...readers, [ReadableStreamDefaultReader.prototype, "read"]]) {
    const read = prototype[name];
    prototype[name] = function () {
      reading++;
      return read.call(this).finally(() => reading--);
    };
  }

  // A form's fields hide its properties of the same name, as named forms and images do the document's.
  const get = (node, name) => Reflect.get(Object.getPrototypeOf(node), name, node);
  const call = (node, name, ...rest) => get(node, name)?.apply(node, rest);

  // What is shown in place of a node's children: web components keep theirs in a shadow tree.
  const shownIn = (node) => {
    const assigned = call(node, "assignedNodes");
    return assigned?.length ? assigned : get(get(node, "shadowRoot") ?? node, "childNodes");
  };

  const isSpinner = (element) =>
    call(element, "matches", "[aria-busy=true], [role=progressbar]:not([aria-valuenow]), [class*=spinner i], [class*=skeleton i]");

  const survey = () => {
    let text = 0;
    let spinner = false;
    for (const nodes = [get(document, "body")].filter(Boolean); nodes.length; ) {
      const node = nodes.pop();
      const type = get(node, "nodeType");
      if (type === Node.TEXT_NODE) {
        const words = node.data.trim();
        text += words.length;
        spinner ||= /^loading[\w ]{0,30}(\.{3}|…)$/i.test(words) && !!node.parentElement && call(node.parentElement, "checkVisibility");
      } else if (type === Node.ELEMENT_NODE && !/^(script|style|noscript)$/.test(get(node, "localName"))) {
        spinner ||= isSpinner(node) && call(node, "checkVisibility", { opacityProperty: true, visibilityProperty: true });
        for (const child of shownIn(node)) nodes.push(child);
      }
    }
    return { text, spinner };
  };

  // Parsed again, <noscript> would come to life, and a stray element would end the head early.
  const isKept = (node) => {
    const name = get(node, "localName");
    return get(node, "parentNode") === get(document, "head") ? /^(base|link|meta|script|title)$/.test(name) : name !== "noscript";
  };

  const firstPath = location.pathname;
  const flattened = (top) => {
    const inert = get(document, "implementation").createHTMLDocument(); // nothing loads or runs in it
    const root = inert.importNode(top);
    for (const pairs = [[top, root]]; pairs.length; ) {
      const [original, copy] = pairs.pop();
      for (const child of shownIn(original)) {
        if (isKept(child)) pairs.push([child, call(copy, "appendChild", inert.importNode(child))]);
      }
    }
    if (location.pathname !== firstPath) { // relative links follow the address bar
      root.querySelector("head")?.prepend(Object.assign(inert.createElement("base"), { href: get(document, "baseURI") }));
    }
    return root;
  };

  const probe = {
    state: () => ({
      ...survey(),
      scheme: location.protocol,
      parsed: get(document, "readyState") !== "loading",
      reading: reading > 0,
      timer: [...pending.values()].reduce((least, delay) => Math.min(least, delay), 1e9) / 1000,
    }),
    html: (limit) => {
      const top = get(document, "documentElement");
      const html = top ? `<!doctype html>${flattened(top).outerHTML}` : "";
      return html.length > limit ? null : html.toWellFormed();
    },
  };
  Object.defineProperty(window, "__sitecrawl", { value: probe });
})();
