"""Closed classes of English words, for what a part-of-speech tag doesn't tell."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _nouns(text: str) -> frozenset[str]:
    return _words(text) | {word + end for word in text.split() for end in ("s", "es")}


BE = _words("is are was were be been being am 're")
HAVE = _words("has have had having")
COVERED = _words("covered surrounded lined")  # "with" or "in" then names what does it
IRREGULAR_PARTICIPLES = {
    "caught": "catching", "drawn": "drawing", "driven": "driving", "eaten": "eating",
    "fed": "feeding", "flown": "flying", "held": "holding", "hidden": "hiding", "hit": "hitting",
    "led": "leading", "ridden": "riding", "thrown": "throwing", "worn": "wearing",
}  # fmt: skip
SINGULAR_DETERMINERS = _words("a an one another each every")
QUANTIFIERS = _words("many several few various multiple numerous other some more")
SUBORDINATORS = _words("while whilst as when because although though if so where")
NEGATIONS = _words("not n't no never without")
RELATIVES = _words("that which who whom")
PRONOUNS = _words("it him her them he she they")  # those that refer back
PEOPLE_PRONOUNS = _words("someone somebody")
# Alone, these say nothing about the picture: "a sign for a shop".
ABSTRACT_PREPOSITIONS = _words("for during than like about except")
# Those that don't end in -ly.
ADVERBS = _words(
    """very too quite almost just also still together alone apart away back high low far there here
    right left forward backward upright upside sideways home all half well ever even about nearby
    overhead outdoors indoors close more most less rather maybe perhaps then now straight fast"""
)
# With the preposition after them, these are one preposition: "next to", "full of".
PREPOSITION_STARTS = _words("next close adjacent full ahead away opposite parallel prior")
# Nouns that aren't verbs when they follow another noun, as "standing" is.
NOUNS_IN_ING = _words(
    """building ceiling railing painting clothing icing frosting topping awning lettering siding
    bedding flooring fencing molding lighting dressing pudding earring duckling dumpling drawing
    opening setting evening morning wedding clearing netting tiling paneling something"""
)

# "in front of", "on the left side of"
PLACES = _nouns(
    """top front back side edge middle center centre bottom corner end left right rear base
    midst tip"""
)
# "on the left" and "at night" are about the picture, not about things in it.
SETTINGS = _words(
    """background foreground distance left right top front back middle center side
    day night daytime color colour"""
)
# "a herd of sheep" shows sheep.
QUANTITIES = _nouns(
    """group bunch couple pair herd flock crowd lot pile stack row line set number variety
    assortment collection cluster array series piece slice bit patch body kind type sort
    dozen trio team pack bundle selection section part amount plenty half clump fleet
    mound heap batch layer portion family chunk bouquet strip"""
)
# "a bowl of soup" shows soup in a bowl.
SURFACES = _nouns("plate tray platter shelf table")
CONTAINERS = SURFACES | _nouns(
    "bag basket bottle bowl box bucket can container crate cup dish glass jar mug pan pot vase"
)
# "a photo of a dog" shows a dog.
DEPICTIONS = _nouns("picture photo photograph image view shot closeup close-up scene portrait")
# Participles after which "by" names a place, not who did it.
PLACED = _words(
    "parked seated stopped placed located situated docked set stood sat perched gathered posed"
)
# Who can be doing something. It settles who rides in "a man in a hat riding a horse".
ANIMATE = _nouns(
    """man men woman women person people child children kid boy girl guy lady ladies baby babies
    toddler adult teenager male female couple family crowd friend player rider worker skier surfer
    skater skateboarder snowboarder biker cyclist batter catcher pitcher umpire officer chef
    animal dog puppy cat kitten horse cow sheep bird bear elephant giraffe zebra"""
)
# "A man in a suit" wears it.
GARMENTS = _nouns(
    """shirt t-shirt tshirt jacket coat suit wetsuit swimsuit dress skirt pants shorts jeans hat cap
    helmet uniform sweater sweatshirt hoodie vest tie scarf glove boot shoe sneaker sandal sock
    glasses sunglasses goggles jersey outfit clothes clothing costume bikini apron robe gown"""
)
BODY_PARTS = _nouns(
    """hair head face eye ear nose mouth beard mustache neck arm hand leg foot feet tail wing fur
    horn tusk mane paw beak feather leaves branch"""
)

# One thing, though the word is a plural.
ONLY_PLURAL = _words(
    """pants shorts jeans trousers slacks trunks overalls pajamas leggings tights glasses sunglasses
    eyeglasses goggles headphones binoculars scissors tongs pliers stairs bleachers woods fries
    rapids dice graffiti spaghetti"""
)
# Those that the dictionary gets wrong.
SINGULARS = {"people": "person", "leaves": "leaf", "veggies": "veggie", "selfies": "selfie"}
# Before a preposition these tell a state, in the past participle: "parked on", "attached to".
STATES = _words(
    """park attach cover fill dress mount top make stack line surround tie wrap dock connect paint
    print decorate load place display pile arrange perch gather curl tuck locate situate build
    serve pack"""
)
# No box can be drawn around these.
NO_THINGS = (SETTINGS - {"top"}) | _words(
    """something anything everything nothing thing object item stuff other one another area place
    scene view image way time air midair mid-air group couple pair lot kind type part half trick
    stunt motion action direction attention position fun turn clothing clothes outfit picture
    photo photograph event look surface
    white black red green blue brown yellow pink purple gray grey tan"""
)
# Alone, these tell of no relation that can be seen.
NO_RELATIONS = ABSTRACT_PREPOSITIONS | _words(
    "to of as from is up down out doing getting appearing seeming trying looking going"
)
