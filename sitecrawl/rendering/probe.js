// Runs before a page's own scripts. Tells how far the page has come, and gives its HTML.
(() => {
  const pending = new Map(); // timer id -> delay
  const fired = new Set();

  // A timer that has fired before is a poll or an animation, and not worth waiting for.
  for (const name of ["setTimeout", "setInterval"]) {
    const set = window[name];
    window[name] = (callback, delay, ...rest) => {
      if (typeof callback !== "function") return set(callback, delay, ...rest);
      const key = `${delay} ${Function.prototype.toString.call(callback).slice(0, 200)}`;
      const id = set(() => {
        pending.delete(id);
        fired.add(key);
        callback.apply(window, rest);
      }, delay);
      if (!fired.has(key)) pending.set(id, Number(delay) || 0);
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

  // What is shown in place of a node's children: web components keep theirs in a shadow tree.
  const shownIn = (node) => {
    const assigned = node.assignedNodes?.();
    return assigned?.length ? assigned : (node.shadowRoot ?? node).childNodes;
  };

  const textLength = (root) => {
    let length = 0;
    for (const nodes = [root]; nodes.length; ) {
      const node = nodes.pop();
      if (node.nodeType === Node.TEXT_NODE) length += node.data.trim().length;
      else if (!/^(script|style|noscript)$/.test(node.localName)) for (const child of shownIn(node)) nodes.push(child);
    }
    return length;
  };

  const flattened = () => {
    const inert = document.implementation.createHTMLDocument(); // nothing loads or runs in it
    const root = inert.importNode(document.documentElement);
    for (const pairs = [[document.documentElement, root]]; pairs.length; ) {
      const [original, copy] = pairs.pop();
      for (const child of shownIn(original)) {
        // Unlike the document itself, the copy would escape the text of <noscript>.
        if (child.localName !== "noscript") pairs.push([child, copy.appendChild(inert.importNode(child))]);
      }
    }
    return root;
  };

  const probe = {
    state: () => ({
      parsed: document.readyState !== "loading",
      text: document.body ? textLength(document.body) : 0,
      timer: [...pending.values()].reduce((least, delay) => Math.min(least, delay), 1e9) / 1000,
    }),
    html: (limit) => {
      const html = document.documentElement ? `<!doctype html>${flattened().outerHTML}` : "";
      return html.length > limit ? null : html.toWellFormed();
    },
  };
  Object.defineProperty(window, "__sitecrawl", { value: probe });
})();
