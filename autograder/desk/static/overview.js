import { $$, kept } from "./common.js";

for (const note of $$("[data-question]")) note.hidden = !kept.names(`draft ${note.dataset.question} `).length;
