// Signs in, and then starts the views that the token may use.

import "./camera.js";
import { $ } from "./dom.js";
import "./duplicates.js";
import "./enrol.js";
import { watch } from "./gallery.js";
import "./people.js";
import { signIn } from "./sign_in.js";
import { startTabs } from "./tabs.js";

const state = await signIn();
$("main").hidden = false;
watch(state);
startTabs(state);
