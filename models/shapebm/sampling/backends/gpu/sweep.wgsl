// The flip-driven Gibbs sweep of `cpu/kernel.py`, with one workgroup for each chain.
//
// Each unit keeps the integer sum of its inputs. Units that flip are put on lists, and then every
// invocation adds the listed rows of weights to its own vector of sums.
//
// A vec4u holds GROUP weights or sums: four of 32 bits, or eight of 16. Two 16-bit values share a
// word as low + 65536 * high, so one addition updates both. They are unpacked only to be read.
//
// `layout.py` prepends the constants in capitals to this text, and mirrors the structures.

struct Dispatch {
    first_chain: u32,
    first_sweep: u32,
    sweeps: u32,
    chains: u32,  // of the sampler
    is_scored: u32,
    damping: f32,
    steps: vec2f,  // the weights that an integer 1 stands for, in the filters and at the top
}

// A chain's working memory, which the host never reads.
struct Work {
    bottom_up: array<vec4u, PATCHES * FILTER_GROUPS>,
    top_down: array<vec4u, PATCHES * FILTER_GROUPS>,
    pixel_sums: array<vec4u, PATCHES * PIXEL_GROUPS>,
    top_sums: array<vec4u, PATCHES * TOP_GROUPS>,  // each patch's share
    flips: array<u32, FLIPS>,  // the lists; a flip is twice its row, plus 1 if it came on
}

// A chain's results, which the host reads back.
struct Output {
    probability_sums: array<f32, LABELS * AREA>,
    pixels: array<u32, AREA>,
    hidden: array<u32, PATCHES * FILTER_GROUPS>,  // a bit for each unit of a group
    top: array<u32, TOP_GROUPS * GROUP>,
}

// The biases plus the evidence. A huge number stands for infinity, which WGSL may not support.
struct Biases {
    hidden: array<f32, GROUP * PATCHES * FILTER_GROUPS>,  // by place in the group, then by group
    top: array<f32, TOP_GROUPS * GROUP>,
    pixels: array<f32, PIXEL_BIASES>,  // a plane for each part, and if several, the background's
}

struct Sweep {
    beta: f32,
    score: f32,  // written: the log probability of the targets
}

@group(0) @binding(0) var<uniform> dispatch: Dispatch;
@group(0) @binding(1) var<storage> weights: array<vec4u>;
// For each pixel, COVER places in `pixel_sums`: one for each patch over it, and then NOWHERE.
@group(0) @binding(2) var<storage> places: array<u32>;
@group(0) @binding(3) var<storage> biases: array<Biases>;
@group(0) @binding(4) var<storage> seeds: array<vec2u>;
@group(0) @binding(5) var<storage> targets: array<u32>;  // [chains, AREA]; NOWHERE if not scored
@group(0) @binding(6) var<storage, read_write> work: array<Work>;
@group(0) @binding(7) var<storage, read_write> outputs: array<Output>;
@group(0) @binding(8) var<storage, read_write> schedule: array<Sweep>;  // [sweeps, chains]

const NOWHERE = 0xFFFFFFFFu;
const PATCH_STRIDE = PIXEL_GROUPS * GROUP;

// There is a list for the h1 of each patch, one for the pixels of each patch, and one for h2.
const PIXEL_LISTS = PATCHES;
const TOP_LIST = 2u * PATCHES;
var<workgroup> list_lengths: array<atomic<u32>, TOP_LIST + 1u>;
var<workgroup> scores: array<f32, INVOCATIONS>;

var<private> chain: u32;
var<private> invocation: u32;

// ---- Noise: the CPU kernel's, with 64-bit numbers as (low, high) ----

fn multiply_64(a: vec2u, b: vec2u) -> vec2u {
    let x = vec2u(a.x & 0xFFFFu, a.x >> 16u);
    let y = vec2u(b.x & 0xFFFFu, b.x >> 16u);
    let middle = x.y * y.x + ((x.x * y.x) >> 16u);
    let carry = (middle >> 16u) + ((x.x * y.y + (middle & 0xFFFFu)) >> 16u);
    return vec2u(a.x * b.x, x.y * y.y + carry + a.x * b.y + a.y * b.x);
}

fn xor_shifted(z: vec2u, bits: u32) -> vec2u {
    return z ^ vec2u((z.x >> bits) | (z.y << (32u - bits)), z.y >> bits);
}

// Output number `counter` of the chain's SplitMix64 generator.
fn key_at(counter: u32) -> vec2u {
    let advance = multiply_64(vec2u(counter, 0u), vec2u(0x7F4A7C15u, 0x9E3779B9u));
    var z = seeds[chain] + advance;
    z.y += u32(z.x < advance.x);
    z = multiply_64(xor_shifted(z, 30u), vec2u(0x1CE4E5B9u, 0xBF58476Du));
    z = multiply_64(xor_shifted(z, 27u), vec2u(0x133111EBu, 0x94D049BBu));
    return xor_shifted(z, 31u);
}

// A number strictly between 0 and 1.
fn noise(key: vec2u, unit: u32) -> f32 {
    var x = key.x + unit * 0x9E3779B9u;
    x = ((x ^ (x >> 16u)) * 0x85EBCA6Bu) ^ key.y;
    x = (x ^ (x >> 13u)) * 0xC2B2AE35u;
    return f32((x >> 8u) | 1u) * 0x1p-24f;
}

// exp(-logit), saturating at two to the power of plus or minus 100.
fn odds_against(logit: f32) -> f32 {
    return exp2(clamp(logit * -1.442695041, -100.0, 100.0));
}

fn is_on(odds: f32, key: vec2u, unit: u32) -> u32 {
    return u32(noise(key, unit) * (1.0 + odds) < 1.0);
}

// ---- Flips and sums ----

// Where a list starts within `flips`. Each has room for all its units, in whole groups.
fn list_start(list: u32) -> u32 {
    let hidden_lists = min(list, PIXEL_LISTS);
    return GROUP * (hidden_lists * FILTER_GROUPS + (list - hidden_lists) * PIXEL_GROUPS);
}

fn note_flip(list: u32, row: u32, on: u32) {
    let number = atomicAdd(&list_lengths[list], 1u);
    work[chain].flips[list_start(list) + number] = 2u * row + on;
}

fn note_pixel_flips(pixel: u32, before: u32, after: u32) {
    if before == after {
        return;
    }
    for (var i = 0u; i < COVER; i++) {
        let place = places[i * AREA + pixel];
        if place != NOWHERE {
            let list = PIXEL_LISTS + place / PATCH_STRIDE;
            let row = place % PATCH_STRIDE;
            if before != 0u {
                note_flip(list, row + (before - 1u) * PATCH_PIXELS, 0u);
            }
            if after != 0u {
                note_flip(list, row + (after - 1u) * PATCH_PIXELS, 1u);
            }
        }
    }
}

fn note_hidden_flips(group: u32, before: u32, after: u32) {
    for (var changed = before ^ after; changed != 0u; changed &= changed - 1u) {
        let bit = firstTrailingBit(changed);
        note_flip(group / FILTER_GROUPS, (group % FILTER_GROUPS) * GROUP + bit, (after >> bit) & 1u);
    }
}

fn clear_lists(first: u32, stop: u32) {
    for (var list = first + invocation; list < stop; list += INVOCATIONS) {
        atomicStore(&list_lengths[list], 0u);
    }
}

// What the flips on `list` add to one vector of sums, whose weights start at `column`.
fn change_from(list: u32, column: u32, row_length: u32) -> vec4u {
    let count = atomicLoad(&list_lengths[list]);
    let start = list_start(list);
    var change = vec4u();
    // Four rows at a time, so that the latencies of their loads overlap.
    for (var done = 0u; done < count; done += 4u) {
        let is_listed = vec4u(0u, 1u, 2u, 3u) + done < vec4u(count);
        let at = start + done;
        let listed = &work[chain].flips;
        let quad = vec4u((*listed)[at], (*listed)[at + 1u], (*listed)[at + 2u], (*listed)[at + 3u]);
        let flips = select(vec4u(), quad, is_listed);
        let signs = select(vec4u(), 2u * (flips & vec4u(1u)) - 1u, is_listed);
        let rows = column + (flips >> vec4u(1u)) * row_length;
        change += weights[rows.x] * signs.x + weights[rows.y] * signs.y
            + weights[rows.z] * signs.z + weights[rows.w] * signs.w;
    }
    return change;
}

// Unpack sum number `index` of a vector's GROUP sums. `word` is the vector's word `index % 4`.
fn unpacked(word: u32, index: u32) -> i32 {
    if GROUP == 4u {
        return bitcast<i32>(word);
    }
    return bitcast<i32>(select(word << 16u, word + 0x8000u, index >= 4u)) >> 16u;
}

fn follow_hidden_flips() {
    const GROUPS = PIXEL_GROUPS + TOP_GROUPS;
    for (var i = invocation; i < PATCHES * GROUPS; i += INVOCATIONS) {
        let list = i / GROUPS;
        let group = i % GROUPS;
        // One loop serves both layers, to avoid divergence between neighbouring invocations.
        let is_top = group >= PIXEL_GROUPS;
        let top_column = HIDDEN_TO_TOP + list * FILTERS * TOP_GROUPS + group - PIXEL_GROUPS;
        let column = select(HIDDEN_TO_PIXELS + group, top_column, is_top);
        let change = change_from(list, column, select(PIXEL_GROUPS, TOP_GROUPS, is_top));
        if is_top {
            work[chain].top_sums[list * TOP_GROUPS + group - PIXEL_GROUPS] += change;
        } else {
            work[chain].pixel_sums[list * PIXEL_GROUPS + group] += change;
        }
    }
}

// Each invocation later draws exactly the units whose sums it updates here, so no barrier is
// needed.
fn follow_pixel_and_top_flips() {
    for (var i = invocation; i < PATCHES * FILTER_GROUPS; i += INVOCATIONS) {
        let tile = i / FILTER_GROUPS;
        let group = i % FILTER_GROUPS;
        let top_column = TOP_TO_HIDDEN + tile * TOP_UNITS * FILTER_GROUPS + group;
        work[chain].bottom_up[i] +=
            change_from(PIXEL_LISTS + tile, PIXELS_TO_HIDDEN + group, FILTER_GROUPS);
        work[chain].top_down[i] += change_from(TOP_LIST, top_column, FILTER_GROUPS);
    }
}

// ---- Draws (Eslami et al., Eqs. 11 to 13 and 15) ----

fn draw_hidden(beta: f32, key: vec2u, steps: vec2f) {
    for (var i = invocation; i < PATCHES * FILTER_GROUPS; i += INVOCATIONS) {
        let below = work[chain].bottom_up[i];
        let above = work[chain].top_down[i];
        let first = (i / FILTER_GROUPS) * FILTERS + (i % FILTER_GROUPS) * GROUP;
        var drawn = 0u;
        for (var unit = 0u; unit < GROUP; unit++) {
            let logit = biases[chain].hidden[unit * PATCHES * FILTER_GROUPS + i]
                + steps.x * f32(unpacked(below[unit % 4u], unit))
                + steps.y * f32(unpacked(above[unit % 4u], unit));
            drawn |= is_on(odds_against(beta * logit), key, first + unit) << unit;
        }
        note_hidden_flips(i, outputs[chain].hidden[i], drawn);
        outputs[chain].hidden[i] = drawn;
    }
}

fn part_logit(pixel: u32, part: u32, filter_step: f32) -> f32 {
    var logit = biases[chain].pixels[part * AREA + pixel];
    for (var i = 0u; i < COVER; i++) {
        let place = places[i * AREA + pixel];
        if place != NOWHERE {
            let unit = place + part * PATCH_PIXELS;
            let word = work[chain].pixel_sums[unit / GROUP][unit % 4u];
            logit += filter_step * f32(unpacked(word, unit % GROUP));
        }
    }
    return logit;
}

// Returns the label that was drawn, and writes the probability of each.
fn draw_pixel(
    pixel: u32, beta: f32, key: vec2u, filter_step: f32, p: ptr<function, array<f32, LABELS>>
) -> u32 {
    if LABELS == 2u {
        let odds = odds_against(beta * part_logit(pixel, 0u, filter_step));
        (*p)[1] = 1.0 / (1.0 + odds);
        (*p)[0] = odds * (*p)[1];  // not 1 - p, which would round small probabilities
        return is_on(odds, key, pixel);
    }
    var largest = biases[chain].pixels[PIXEL_BIASES - AREA + pixel];
    (*p)[0] = largest;
    for (var label = 1u; label < LABELS; label++) {
        (*p)[label] = part_logit(pixel, label - 1u, filter_step);
        largest = max(largest, (*p)[label]);
    }
    var total = 0.0;
    for (var label = 0u; label < LABELS; label++) {
        (*p)[label] = odds_against(beta * (largest - (*p)[label]));
        total += (*p)[label];
    }
    let threshold = noise(key, pixel) * total;
    var below = 0.0;
    var drawn = 0u;
    for (var label = 0u; label < LABELS; label++) {
        // However a GPU rounds, a forbidden label is never drawn.
        if below <= threshold && (*p)[label] > 0x1p-90f {
            drawn = label;
        }
        below += (*p)[label];
        (*p)[label] /= total;
    }
    return drawn;
}

fn draw_pixels(beta: f32, key: vec2u, filter_step: f32, is_first: bool) {
    var score = 0.0;
    var p: array<f32, LABELS>;
    for (var pixel = invocation; pixel < AREA; pixel += INVOCATIONS) {
        let drawn = draw_pixel(pixel, beta, key, filter_step, &p);
        note_pixel_flips(pixel, outputs[chain].pixels[pixel], drawn);
        outputs[chain].pixels[pixel] = drawn;
        for (var label = 0u; label < LABELS; label++) {
            let sum = &outputs[chain].probability_sums[label * AREA + pixel];
            *sum = select(*sum, 0.0, is_first) + p[label];
        }
        if dispatch.is_scored != 0u {
            let label = targets[chain * AREA + pixel];
            if label != NOWHERE {
                score += log(dispatch.damping + (1.0 - f32(LABELS) * dispatch.damping) * p[label]);
            }
        }
    }
    scores[invocation] = score;
}

fn draw_top(beta: f32, key: vec2u, top_step: f32) {
    for (var unit = invocation; unit < TOP_UNITS; unit += INVOCATIONS) {
        var word = 0u;
        for (var tile = 0u; tile < PATCHES; tile++) {
            word += work[chain].top_sums[tile * TOP_GROUPS + unit / GROUP][unit % 4u];
        }
        let logit = biases[chain].top[unit] + top_step * f32(unpacked(word, unit % GROUP));
        let drawn = is_on(odds_against(beta * logit), key, unit);
        if drawn != outputs[chain].top[unit] {
            note_flip(TOP_LIST, unit, drawn);
            outputs[chain].top[unit] = drawn;
        }
    }
}

fn wait_for_all() {
    storageBarrier();
    workgroupBarrier();
}

// ---- Entry points ----

fn begin(workgroup: u32, index: u32) {
    chain = dispatch.first_chain + workgroup;
    invocation = index;
    // WGSL guarantees zeros here, but Mesa's software driver leaves the last workgroup's values.
    clear_lists(0u, TOP_LIST + 1u);
    workgroupBarrier();
}

@compute @workgroup_size(INVOCATIONS)
fn run(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) index: u32) {
    begin(workgroup.x, index);
    let steps = dispatch.steps;
    for (var sweep = dispatch.first_sweep; sweep < dispatch.first_sweep + dispatch.sweeps; sweep++) {
        let entry = sweep * dispatch.chains + chain;
        let beta = schedule[entry].beta;
        draw_hidden(beta, key_at(3u * sweep), steps);
        wait_for_all();

        clear_lists(PIXEL_LISTS, TOP_LIST + 1u);
        follow_hidden_flips();
        wait_for_all();

        clear_lists(0u, PIXEL_LISTS);
        draw_pixels(beta, key_at(3u * sweep + 1u), steps.x, sweep == 0u);
        draw_top(beta, key_at(3u * sweep + 2u), steps.y);
        wait_for_all();

        follow_pixel_and_top_flips();
        if dispatch.is_scored != 0u && invocation == 0u {
            var score = 0.0;
            for (var i = 0u; i < INVOCATIONS; i++) {
                score += scores[i];
            }
            schedule[entry].score = score;
        }
    }
}

// Work out the sums of states that the host has written, as if each unit had just come on.
// The host clears the sums first.
@compute @workgroup_size(INVOCATIONS)
fn assign(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) index: u32) {
    begin(workgroup.x, index);
    for (var i = invocation; i < PATCHES * FILTER_GROUPS; i += INVOCATIONS) {
        note_hidden_flips(i, 0u, outputs[chain].hidden[i]);
    }
    for (var pixel = invocation; pixel < AREA; pixel += INVOCATIONS) {
        note_pixel_flips(pixel, 0u, outputs[chain].pixels[pixel]);
    }
    for (var unit = invocation; unit < TOP_UNITS; unit += INVOCATIONS) {
        if outputs[chain].top[unit] != 0u {
            note_flip(TOP_LIST, unit, 1u);
        }
    }
    wait_for_all();
    follow_hidden_flips();
    follow_pixel_and_top_flips();
}
