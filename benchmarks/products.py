"""Names of everyday products, by what they are for. The grouping is model-labelled, and no world shows it."""

THEMES = {
    "baking": """plain flour, caster sugar, dried yeast, vanilla extract, rolling pin, muffin tin, piping
        bag, cocoa powder, marzipan, sprinkles, cookie cutters, balloon whisk, parchment paper, ground
        almonds, fondant icing, bicarbonate of soda""",
    "camping": """dome tent, sleeping bag, head torch, gas stove, compass, ground sheet, trekking poles,
        rucksack, mess tins, insect repellent, water purifier tablets, fire steel, guy ropes, bivvy sack,
        hiking socks, storm lantern""",
    "babies": """nappies, teething ring, infant formula, pushchair, cot mobile, muslin squares, dummy,
        bibs, high chair, sippy cup, changing mat, rattle, bottle steriliser, moses basket, swaddle
        blanket, romper""",
    "pets": """dog lead, cat litter, kibble, scratching post, hamster wheel, flea drops, chew bone, fish
        flakes, catnip, poop scoop, aquarium filter, rabbit hutch, worming tablets, budgie seed, muzzle,
        squeaky ball""",
    "gardening": """secateurs, compost, watering can, trowel, tulip bulbs, lawn feed, wheelbarrow, hose
        reel, slug pellets, trellis, rake, hedge trimmer, terracotta pot, mulch, weed killer, tomato
        seedlings""",
    "cleaning": """bleach, mop, dustpan, scouring pads, limescale remover, bin liners, furniture polish,
        washing-up liquid, squeegee, feather duster, rubber gloves, disinfectant, laundry powder, broom,
        oven degreaser, microfibre cloths""",
    "stationery": """stapler, ring binder, ballpoint pens, sticky notes, envelopes, highlighter, paper
        clips, hole punch, ruler, notebook, ink cartridge, eraser, index cards, clipboard, pencil
        sharpener, correction fluid""",
    "fitness": """dumbbells, yoga mat, skipping rope, kettlebell, whey protein, resistance bands, foam
        roller, running shoes, treadmill, pull-up bar, sweatband, rowing machine, lifting belt, heart rate
        strap, medicine ball, gym shorts""",
    "motoring": """engine oil, wiper blades, jump leads, antifreeze, tyre inflator, spark plugs, ice
        scraper, dash cam, roof rack, brake pads, screenwash, hubcaps, tow rope, warning triangle, jerry
        can, snow chains""",
    "music": """guitar strings, metronome, drumsticks, violin rosin, capo, clarinet reeds, harmonica,
        plectrums, tuning fork, ukulele, piano stool, valve oil, tambourine, songbook, sustain pedal,
        amplifier""",
    "do-it-yourself": """claw hammer, spirit level, wood screws, sandpaper, cordless drill, wall plugs,
        grout, tape measure, hacksaw, paint roller, chisel, step ladder, pliers, silicone sealant,
        spanner, filler""",
    "beauty": """mascara, lipstick, nail varnish, eyeliner, foundation, face serum, hair straighteners,
        blusher, perfume, tweezers, concealer, false lashes, fake tan, micellar water, night cream,
        curling tongs""",
}
THEME_OF = {" ".join(name.split()): theme for theme, names in THEMES.items() for name in names.split(",")}
