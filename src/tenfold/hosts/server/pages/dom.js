// Building elements. Every string becomes text, so only `rendered` can put markup on the page.

import { t } from "./words.js";

const SVG = new Set(["svg", "path", "rect", "text", "line", "polyline", "circle", "title"]);
const ICONS = {
  plus: "M12 5v14M5 12h14",
  menu: "M4 7h16M4 12h16M4 17h16",
  tree: "M3 7a2 2 0 0 1 2-2h4l2 2h8a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2z",
  review: "M4 13l2-8h12l2 8v6H4zM4 13h5l1 2h4l1-2h5",
  admin: "M4 7h9M17 7h3M4 17h3M11 17h9M15 4v6M9 14v6",
  attach: "M12 16V5M7 9l5-5 5 5M5 19h14",
  send: "M5 12h14M13 6l6 6-6 6",
  stop: "M7 7h10v10H7z",
  close: "M6 6l12 12M18 6L6 18",
  good: "M7 11v9H4v-9zM7 11l4-7c2 0 3 1 2 5h5c2 0 2 1 2 2l-2 7c0 1-1 2-2 2H7",
  bad: "M7 13V4H4v9zM7 13l4 7c2 0 3-1 2-5h5c2 0 2-1 2-2l-2-7c0-1-1-2-2-2H7",
  theme: "M20 14a8 8 0 0 1-10-10 8 8 0 1 0 10 10",
};

/** `h("a.cite", {href}, "text")`. An attribute that starts with "on" is a listener. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  for (const [name, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

/** HTML that the server made from Markdown, with all else escaped. */
export function rendered(html) {
  const node = h("div.prose");
  node.innerHTML = html;
  return node;
}

export const icon = (name) => h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));

/** It takes no second press until its work is done. `look` is its classes, such as ".primary". */
export function button(label, work, look = "") {
  let busy = false;
  const press = async ({ currentTarget: node }) => {
    if (busy) return;
    node.ariaBusy = busy = true;
    try {
      await work(node);
    } finally {
      node.ariaBusy = busy = false;
    }
  };
  return h(`button${look}`, { type: "button", onclick: press }, label);
}

export function iconButton(name, label, work, look = "") {
  return Object.assign(button(icon(name), work, `.bare${look}`), { ariaLabel: label, title: label });
}

export const field = (label, input) => h("label.field", h("span", label), input);

export function form(submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    return submit(Object.fromEntries(new FormData(event.target)), event.target);
  };
  return h("form", { onsubmit }, children);
}

export function filePicker(onFiles) {
  const onchange = ({ target }) => {
    const files = [...target.files];
    target.value = "";
    return onFiles(files);
  };
  return h("input", { type: "file", multiple: true, hidden: true, onchange });
}

export function dialog(title, content, look = "") {
  const node = h(`dialog${look}`, { "aria-label": title, onclose: () => node.remove() });
  node.addEventListener("mousedown", (event) => event.target === node && node.close());
  const heading = h("header", h("h2", title), iconButton("close", t("Close"), () => node.close()));
  document.body.append(fill(node, h("div", heading, content)));
  node.showModal();
  return node;
}

/** Gives the form's values, or null if it was closed. */
export const ask = (title, action, ...fields) => askTo(async () => {}, title, action, ...fields);

/** The same, but it stays open until `work` has succeeded with the values. */
export function askTo(work, title, action, ...fields) {
  return new Promise((resolve) => {
    const submit = (values) => work(values).then(() => (resolve(values), node.close()), (error) => toast(error.message, ".error"));
    const node = dialog(title, form(submit, fields, h("div.actions", h("button.primary", action))));
    node.addEventListener("close", () => resolve(null));
    node.querySelector("input, textarea, select, .primary").focus();
  });
}

export function showSecret(title, note, secret, ...more) {
  const input = h("input", { readonly: true, value: secret, "aria-label": title, onfocus: () => input.select() });
  const copy = navigator.clipboard && button(t("Copy"), () => navigator.clipboard.writeText(secret), ".primary");
  const node = dialog(title, [h("p.muted", note), input, h("div.actions", more, copy)]);
  input.focus();
  return node;
}

export function toast(text, look = "") {
  const node = h(`div.toast${look}`, { role: look ? "alert" : "status", popover: "manual" }, text);
  document.querySelector(".toast")?.remove();
  document.body.append(node);
  node.showPopover();
  setTimeout(() => node.remove(), 7000);
}

export const badge = (state) => h(`span.badge.${state}`, t(state));

export function when(time) {
  const date = new Date(time);
  return h("time", date.toLocaleString(document.documentElement.lang, { dateStyle: "medium", timeStyle: "short" }));
}

export function tabs(current, links) {
  return h("nav.tabs", Object.entries(links).map(([href, label]) => h("a", { href, "aria-current": href === current && "page" }, label)));
}
