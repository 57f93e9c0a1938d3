"""The word lists that the rules consult. Nouns are singular unless they have no singular."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


COLOURS = _words("""
    beige black blue brown cream gold golden gray green grey maroon navy orange pink purple red
    silver tan teal turquoise violet white yellow
""")
MATERIALS = _words("brick ceramic concrete glass leather metal paper plastic rubber steel stone")
CLOTHES = _words("""
    apron attire blouse boot cap cloak clothes clothing coat dress glasses glove goggles harness hat
    helmet hood hoodie jacket jeans lanyard mask outfit pants robe scarf shirt shoe shorts skirt
    sleeve sneaker suit sunglasses sweater t-shirt tie top trousers uniform vest
""")
BODY = _words("""
    arm beak beard body chest claw crest ear eye face feather feet finger foot fur hair head leg
    mouth neck nose paw petal skin snout tail teeth whisker wing
""")
REGIONS = _words("base bottom center centre edge side surface tip")
PEOPLE = _words("""
    boy child customer girl individual lady man men people person shopper student woman women worker
""")
MASS = _words("""
    attire bark broccoli cardboard clothing darkness daylight debris dirt dust equipment flooring
    fog foliage food fur furniture gear grass gravel greenery hair ice light lighting machinery
    merchandise moss mud produce sand smoke snow soil sunlight terrain text traffic vegetation water
    wood
""")
PLACES = _words("""
    aisle beach city cityscape classroom field forest garage garden highway kitchen office park road
    room shop store street warehouse
""")
SCENERY = PLACES | _words("""
    backdrop background ceiling cloud floor foliage grass greenery ground hill horizon landscape
    lighting mountain pavement sand sky snow sun sunlight terrain vegetation wall weather
""")
ING_NOUNS = _words("""
    awning bedding building ceiling clothing dining drawing earring evening flooring living marking
    morning opening packaging painting parking railing shelving swimming
""")
# One of these is always in view, so "there is one" says nothing.
EVER_PRESENT = _words("background backdrop floor flooring ground light lighting sky weather")
# These stand for the video itself, or for a part of its picture.
FRAMING = _words("""
    daytime nighttime
    angle bottom camera center centre clip close-up corner distance edge foreground frame front
    image left level middle perspective picture position right scene sequence shot side video view
    viewer
""")
# These name a thing without saying what it is.
GENERIC = _words("""
    apparatus area base body character creature device element entity environment fabric feature
    figure garment group item landscape location material metal object one others part piece place
    plastic product rectangle scenery setting shape space spot structure stuff subject surface
    surroundings terrain text thing wood world
""")
ABSTRACT = _words("""
    ability accent act action activity aesthetic air ambiance appearance architecture array
    assortment atmosphere attention backflip beauty bloom collection color colour column combination
    contrast dark darkness day demeanor depth design detail direction effect end expanse
    expression exterior finish flip flow focus footage gaze gesture glow gradient height hint hue
    indoors interior journey jump length look manner mix mixture moment mood motion movement
    multitude nature night number outdoors pattern point pose posture presence process row
    scheme sense shade shift simulation size smile speed state stunt style task technology texture
    tilt time tint tone topic trick type use variety visibility way width
""")
ABSTRACT_ENDING = re.compile(
    r"^(?!station|cushion|television|decoration|vegetation|intersection|entrance|appliance|harness)"
    r"\w{3,}(ity|ness|ism|[st]ion|[ae]nce)s?$"
)
OPINIONS = _words("""
    adorable alert attentive attractive beautiful bustling calm captivating casual charming cheerful
    clean cluttered comfortable content cozy curious cute delicate dramatic dynamic elegant
    expressive friendly futuristic gentle gently happy impressive interesting intricate inviting
    lively lovely lush majestic minimalist modern moody mysterious neat nice organized peaceful
    picturesque playful pleasant professional quiet relaxed relaxing rustic sad scenic serene simple
    sleek spacious striking stunning stylish surprised tidy tranquil unique vibrant vivid
    well-maintained well-organized whimsical
""")
# True of nearly anything, or of nothing that can be checked.
EMPTY_ADJECTIVES = _words("""
    additional big consistent different distant distinct distinctive entire even evident few first
    full heavy illuminating indoor large light little long main many medium more multiple natural
    nearby new normal numerous other outdoor overall present prominent regular same second several
    similar single small soft solitary specific standard subtle surrounding textured typical various
    varying visible wide
""")
# Listing the adjectives and participles that can be seen holds up on new videos far better than
# listing those that cannot.
VISIBLE = COLOURS | _words("""
    artificial bald bare blond blonde blurry bright circular clear closed cloudy colorful curly
    curved cylindrical dark dashed deep dim dirty dry empty flat fluffy fluorescent foggy furry
    glossy grassy hazy hooded jagged leafy misty muddy narrow old open oval overcast paved plain
    pointed rainy rectangular rocky rough round rusty sandy shallow shiny short smooth snowy
    spherical spotted square steep straight striped sunny tall thick thin tiled transparent
    triangular upright warm wet wooden young
""")
VISIBLE_STATES = _words("""
    arranged attached blurred broken carpeted closed covered crossed decorated dressed filled filmed
    folded held illuminated lined lit made marked mounted painted parked paved perched placed
    positioned raised scattered seated set stacked stocked surrounded suspended tied tilted turned
""")
HEDGES = _words("""
    apparently appear appears could either likely may maybe might perhaps possibly probably seem
    seemingly seems suggest suggesting suggests
""")
NEGATIONS = _words(
    "absent cannot devoid hardly lacks neither never no none nor not nothing without"
)
PRONOUNS = _words("he her him his it its she their them these they this those")
