"""The word lists that the rules consult. Nouns are singular unless they have no singular."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


NEGATIONS = _words("""absence absent almost barely cannot devoid except hardly instead lack lacking
    lacks nearly neither never no nobody none nor not nothing nowhere rather scarcely without""")
HEDGES = _words("""apparently appear_to appeared_to appearing_to appears_that appears_to as_if
    as_though could either evidenced hinting implies implying indicated indicates indicating likely
    look_like looks_like may maybe might perhaps possibly presumably probably seem seemed seeming
    seemingly seems suggest suggesting suggests supposedly unclear unlikely whether would""")
COLOURS = _words("""beige black blue brown gold golden gray green grey maroon navy orange pink
    purple red silver tan teal turquoise violet white yellow""")
OPINIONS = _words("""adorable attractive beautiful calm captivating charming cheerful comfortable
    cozy curious cute dramatic dynamic elegant friendly handsome happy impressive interesting
    inviting lively lovely lush majestic modern mysterious nice peaceful picturesque playful
    pleasant sad scenic serene simple sleek stunning stylish tranquil unique vibrant whimsical""")
# True of nearly anything.
EMPTY = _words("""big consistent depicted different distinct distinctive large little main natural
    normal other present same seen shown similar small soft standard textured typical various
    visible""")
SHADES = COLOURS - {"orange"} | _words("accent color colour hue shade tint tone")
MEN, WOMEN = _words("boy father gentleman guy male man"), _words("female girl lady mother woman")
PEOPLE = MEN | WOMEN | _words("baby character child children individual men people person women")
MASS = _words("""clothing dirt equipment fog foliage food fur furniture grass gravel greenery hair
    ice light lighting machinery mud rain sand smoke snow soil text traffic vegetation water""")
# One of these is always in view, so "there is one" says nothing.
EVER_PRESENT = _words("""backdrop background day floor ground light lighting night sky surroundings
    weather""")
SCENERY = EVER_PRESENT | _words("""beach ceiling city cloud field foliage forest garden grass
    greenery hill horizon kitchen landscape mountain office park pavement road room sand shop snow
    store street sun sunlight terrain vegetation wall""")
BODY = _words("""arm beak body ear expression eye face feather feet finger fur hair head leg mouth
    nose tail""")
# These name the picture or a part of it, or a thing without saying what it is.
UNNAMED = _words("""action activity air angle appearance area atmosphere bottom camera center centre
    clip close-up color colour contrast corner design detail distance edge effect element end
    environment feature focus footage foreground frame front image item left line material middle
    mix movement object part pattern perspective picture place right scene sense sequence series
    setting shape shot side size space structure style subject surface texture thing time tone top
    variety video view viewer way""")
# A pattern for the verbs of a comment on the scene.
COMMENTING = "(?:creat~|adds|adding|giv~|provid~|enhanc~|emphasiz~|contribut~|unfolds)"
