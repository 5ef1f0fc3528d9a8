export { default } from "live-picture";
