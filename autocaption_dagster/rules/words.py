"""The word lists that the rules consult. Nouns are singular unless they have no singular."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


NEGATIONS = _words("""
    absence absent barely cannot devoid except hardly instead lack lacking lacks neither never no
    nobody none nor not nothing nowhere rather scarcely without
""")
HEDGES = _words("""
    apparently could either hinting implies implying indicates indicating likely may maybe might
    perhaps possibly presumably probably seem seemed seeming seemingly seems suggest suggesting
    suggests unclear unlikely would
""")
COLOURS = _words("""
    beige black blue brown cream gold golden gray green grey maroon navy orange pink purple red
    silver tan teal turquoise violet white yellow
""")
SIZES = _words("big huge large little small tall tiny")
OPINIONS = _words("""
    adorable attractive beautiful calm captivating casual charming cheerful comfortable cozy curious
    cute dramatic dynamic elegant friendly handsome happy impressive interesting inviting lively
    lovely lush majestic modern mysterious nice peaceful picturesque playful pleasant relaxed sad
    scenic serene simple sleek striking stunning stylish tranquil ugly unique vibrant whimsical
""")
# True of nearly anything.
EMPTY = SIZES | _words("""
    consistent depicted different distinct few located main natural normal other positioned present same
    seen several shown similar single soft standard typical various visible
""")
MEN = _words("boy father gentleman guy male man")
WOMEN = _words("female girl lady mother woman")
PEOPLE = (
    MEN | WOMEN | _words("adult baby character child children individual men people person women")
)
MASS = _words("""
    attire clothing dirt equipment fog foliage food fur furniture grass gravel greenery hair ice
    light lighting machinery mud rain sand smoke snow soil sunlight text traffic vegetation water
""")
# One of these is always in view, so "there is one" says nothing.
EVER_PRESENT = _words("backdrop background floor ground light lighting sky surroundings weather")
SCENERY = EVER_PRESENT | _words("""
    aisle beach ceiling city cloud field foliage forest garden grass greenery highway hill horizon
    kitchen landscape mountain office park pavement road room sand shop snow store street sun
    sunlight terrain vegetation wall
""")
BODY = _words(
    "arm beak body ear eye face feather feet finger foot fur hair head leg mouth nose tail"
)
VIDEO = _words("camera clip footage frame image perspective picture scene sequence shot video view")
# These name a part of the picture, or a thing without saying what it is.
UNNAMED = VIDEO | _words("""
    action activity air angle appearance area atmosphere bottom center centre close-up color colour
    contrast corner day design detail distance edge effect element end environment feature focus
    foreground front item left line look material middle movement night object part pattern place
    right sense setting shape side size space structure style subject surface texture thing time
    top viewer way
""")
