// Reads a sheet's index with Phaser's and PixiJS's own code, and prints what each made of it.
// Usage: NODE_PATH=<folder>/node_modules node read_sheet.cjs sheet.json
const fs = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");

const readIndex = () => JSON.parse(fs.readFileSync(process.argv[2], "utf8"));

// Phaser's bundle needs a browser, so its modules are loaded one by one.
const phaserSource = path.join(process.env.NODE_PATH, "phaser", "src");
const phaser = (name) => require(path.join(phaserSource, name));

function readWithPhaser(index) {
  const parseAtlas = phaser("textures/parsers/JSONArray");
  const AnimationManager = phaser("animations/AnimationManager");
  const AnimationState = phaser("animations/AnimationState");
  const Texture = phaser("textures/Texture");
  const EventEmitter = require("eventemitter3");

  const texture = new Texture({}, "sheet", []);
  texture.source.push({ width: index.meta.size.w, height: index.meta.size.h });
  parseAtlas(texture, 0, index);
  const describe = (frame) => ({
    name: frame.name,
    box: [frame.cutX, frame.cutY, frame.cutWidth, frame.cutHeight],
    anchor: frame.customPivot ? [frame.pivotX, frame.pivotY] : null,
  });

  const textures = { getFrame: (_, name) => texture.get(name) };
  const game = { events: new EventEmitter(), textures, cache: { json: { get: () => index } } };
  const manager = new AnimationManager(game);
  manager.boot();
  const animations = {};
  for (const animation of manager.createFromAseprite("sheet")) {
    // Plays it on the least that stands for a sprite, and notes the frame of each millisecond.
    const sprite = Object.assign(new EventEmitter(), {
      scene: { sys: { anims: manager, textures } },
      setSizeToFrame() {},
      setOrigin() {},
      updateDisplayOrigin() {},
    });
    const state = new AnimationState(sprite);
    const shown = [];
    state.play(animation.key);
    for (let time = 0; state.isPlaying && time < 60000; time++) {
      if (shown.at(-1)?.name !== sprite.frame.name) {
        shown.push({ ...describe(sprite.frame), duration: 0 });
      }
      shown.at(-1).duration++;
      state.update(time, 1);
    }
    animations[animation.key] = shown;
  }
  const frames = texture.getFrameNames().map((name) => describe(texture.get(name)));
  return { frames, animations };
}

async function readWithPixi(index) {
  globalThis.navigator ??= { userAgent: "" }; // which Node has only since version 21
  // Its CommonJS build does not load under Node 18, and `import` ignores NODE_PATH.
  const entry = pathToFileURL(path.join(process.env.NODE_PATH, "pixi.js", "lib", "index.mjs"));
  const { Spritesheet, Texture, TextureSource } = await import(entry.href);
  const source = new TextureSource({ width: index.meta.size.w, height: index.meta.size.h });
  const sheet = new Spritesheet(new Texture({ source }), index);
  await sheet.parse();
  const describe = ({ frame, defaultAnchor }) => ({
    box: [frame.x, frame.y, frame.width, frame.height],
    anchor: defaultAnchor ? [defaultAnchor.x, defaultAnchor.y] : null,
  });
  const animations = {};
  for (const [name, textures] of Object.entries(sheet.animations)) {
    animations[name] = textures.map(describe);
  }
  return { animations };
}

const inPhaser = readWithPhaser(readIndex());
readWithPixi(readIndex()).then((inPixi) => {
  console.log(JSON.stringify({ phaser: inPhaser, pixi: inPixi }));
});
