import { effect } from "@preact/signals";
import { render } from "preact";
import { App } from "./App";
import { followLivePosts } from "./state/live";
import { openWhereTheDataIs } from "./state/opening";
import { theme, view } from "./state/view";

effect(() => {
  document.documentElement.dataset.theme = theme.value;
  document.title = view.value.q ? `${view.value.q} · starling` : "starling";
});
openWhereTheDataIs();
followLivePosts();
render(<App />, document.body);
