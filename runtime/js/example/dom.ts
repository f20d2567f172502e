export const find = <Kind extends HTMLElement>(selector: string) => document.querySelector<Kind>(selector)!;

export type Child = Node | string | false | null | undefined;

/** Strings become text and never markup, so a name or a file's name cannot change the page. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...(children.filter(Boolean) as (Node | string)[]));
  return made;
}
