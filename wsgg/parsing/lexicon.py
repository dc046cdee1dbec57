"""Classes of English words, for what a part of speech doesn't tell. Nouns are in the singular."""


def listed(text: str) -> frozenset[str]:
    """The words of a text, in which "next_to" stands for "next to"."""
    return frozenset(word.replace("_", " ") for word in text.split())


# Grammar's own words.

BE = listed("is are was were be been being am 're")
SINGULAR_DETERMINERS = listed("a an one another each every")
QUANTIFIERS = listed("many several few various multiple numerous other some more any")
DEFINITE = listed("the this that these those his her its their both")
SUBORDINATORS = listed("while whilst as when because although though if so where whereas")
NEGATIONS = listed(
    """not n't no never without neither nor none devoid_of free_of empty_of clear_of instead_of
    rather_than"""
)
GUESSES = listed("might may could would perhaps possibly maybe likely presumably as_if as_though")
INCLUDING = listed("including such_as namely")
SOMEONE = listed("someone somebody")
ANYONE = dict.fromkeys([*SOMEONE, "individual", "guy", "dude"], "person") | dict.fromkeys(
    ["individuals", "guys", "dudes"], "people"
)
PERSONAL = SOMEONE | listed("he she him her")
LONG_PREPOSITIONS = listed(
    """next_to close_to adjacent_to full_of ahead_of away_from opposite opposite_to parallel_to
    due_to complete_with amidst throughout"""
)
PREPOSITION_STARTS = listed("next close adjacent full ahead away opposite parallel prior")
# These say nothing about the picture: "a sign for a shop".
ABSTRACT_PREPOSITIONS = listed("for during than like about except despite due_to since until per")
# Those that don't end in -ly.
ADVERBS = listed(
    """very too quite almost just also still together alone apart away back high low far there here
    right left forward backward upright upside sideways home all half well ever even about nearby
    overhead outdoors indoors close more most less rather then now straight fast further overall
    else backwards upwards downwards outward upward otherwise yet instead however once ahead long
    closer tall somewhat always often outwards"""
)
LONG_ADVERBS = listed(
    "side_by_side not_only not_just upside_down at_least no_doubt here_and_there in_turn a_bit"
)

# Nouns.

# Taggers take a word of these for a verb or an adjective.
COMPOUNDS = listed(
    """stop_sign trash_can garbage_can watering_can soda_can hot_dog teddy_bear polar_bear
    living_room dining_room dining_table cutting_board parking_lot parking_meter swimming_pool
    frying_pan shopping_cart washing_machine steering_wheel remote_control coat_of_arms close_up
    rocking_chair baking_sheet entertainment_center tv_stand night_stand ski_lift ski_pole
    train_track train_station fire_hydrant traffic_light video_game ferris_wheel french_fries"""
)
_SOLID = listed(
    """cell_phone surf_board skate_board snow_board side_walk key_board air_plane wet_suit drive_way
    door_way hall_way hill_side road_side sweat_shirt stove_top tooth_brush bath_tub back_pack
    suit_case counter_top"""
)
RESPELLED = {phrase: phrase.replace(" ", "") for phrase in _SOLID} | {
    "button down": "button-down", "t shirt": "t-shirt", "tee shirt": "t-shirt"
}  # fmt: skip
NOUNS_IN_ING = listed(
    """building ceiling railing painting clothing icing frosting topping awning lettering siding
    bedding flooring fencing molding lighting dressing pudding earring duckling dumpling drawing
    opening setting evening morning wedding clearing netting tiling paneling something string spring
    swing writing scaffolding landing"""
)
NOUNS_OR_ADJECTIVES = listed(
    "human pet remote orange light plane top male female adult individual square"
)
SELDOM_VERBS = listed(
    """train log bear sink bus bed board bench bowl brick snow table wall window bike plate fence
    ground tree dog bridge boat rock sign book chair pole rug mirror couch pillow curtain counter
    flower plant light short pant boot towel cart crowd pan track stove ram produce beach park"""
)
COLOURS = listed(
    """white black red green blue brown yellow orange pink purple gray grey tan beige silver gold
    maroon teal turquoise"""
)
# "The other dog" is a new one, and so is "the white dog" after a black one.
OTHER = listed("other second third fourth last next")
CONTRASTS = (
    COLOURS,
    listed("left right middle"),
    listed("front back rear"),
    listed("large larger big bigger small smaller little"),
    listed("old older young younger"),
)
# "in front of", "on the left side of"
PLACES = listed(
    """top front back side edge middle center centre bottom corner end left right rear base midst
    tip"""
)
# "on the left" and "at night" are about the picture, not about things in it.
SETTINGS = PLACES - listed("base tip end edge corner") | listed(
    "background foreground distance day night daytime color colour"
)
PICTURES = listed(
    """picture photo photograph portrait illustration drawing sketch rendering render cartoon
    screenshot clipart vector selfie frame"""
)
# "The animal" may be the dog that was named before.
GENERAL = listed("figure individual person animal creature structure vehicle")
# "a herd of sheep" shows sheep.
AMOUNTS = listed(
    """group bunch couple pair herd flock crowd lot pile stack row line set number assortment
    collection cluster series piece slice bit patch body kind sort dozen trio team pack bundle
    selection section part amount plenty half clump fleet mound heap batch layer portion family
    chunk bouquet strip stand tuft sliver loaf droplet drop sheet game stretch swarm school handful
    multitude arrangement item article scattering quartet display string silhouette pane scoop cloud
    blanket sea canopy carpet load"""
)
# "a bowl of soup" shows soup in a bowl.
SURFACES = listed("plate tray platter shelf table")
CONTAINERS = SURFACES | listed(
    "bag basket bottle bowl box bucket can container crate cup dish glass jar mug pan pot vase"
)
# "a field of wheat" has wheat.
EXPANSES = listed(
    "field beach forest garden meadow area wall bed pool puddle pond path grove yard lawn pasture"
)
# "a statue of a lion" has no lion.
LIKENESSES = PICTURES - {"frame"} | listed(
    "statue sculpture painting poster mural model figurine map reflection carving"
)
MEN = listed("man boy guy gentleman father groom businessman policeman fisherman")
WOMEN = listed("woman girl lady mother bride")
NEUTRAL_PEOPLE = SOMEONE | listed(
    """person child kid baby toddler adult teenager male female couple family crowd friend player
    rider worker skier surfer skater skateboarder snowboarder biker cyclist batter catcher pitcher
    umpire officer chef individual figure pedestrian passenger driver spectator tourist student
    athlete farmer vendor soldier musician hiker climber runner swimmer dancer motorcyclist
    windsurfer jockey customer teacher doctor nurse artist photographer firefighter"""
)
PEOPLE = MEN | WOMEN | NEUTRAL_PEOPLE
# Who can be doing something. It settles who rides in "a man in a hat riding a horse".
ANIMATE = PEOPLE | listed(
    """creature cub animal dog puppy cat kitten horse cow sheep bird bear elephant giraffe zebra
    goat lion tiger monkey duck deer pig rabbit fox squirrel lamb calf bull pony seagull"""
)
VEHICLES = listed("car bus truck train plane airplane jet bike bicycle motorcycle boat")
# "A man in a suit" wears it.
GARMENTS = listed(
    """shirt t-shirt tshirt jacket coat suit wetsuit swimsuit dress skirt pants shorts jeans hat cap
    helmet uniform sweater sweatshirt hoodie vest tie scarf glove boot shoe sneaker sandal sock
    glasses sunglasses goggles jersey outfit clothes clothing costume bikini apron robe gown top
    blouse trousers attire gear beanie blazer"""
)
ANIMAL_PARTS = listed(
    """hair head face eye ear nose mouth beard mustache neck arm hand leg foot tail wing fur horn
    tusk mane paw beak feather knee shoulder wrist finger lap waist chest back body
    tongue tooth lip skin whisker hoof"""
)
BODY_PARTS = ANIMAL_PARTS | listed("leaf branch petal stem foliage")
LIMBS = listed("hand arm foot leg paw head tongue")
PARTS = BODY_PARTS | listed(
    """tire engine trunk roof window door wheel handle facade screen sleeve lid stripe spot shadow
    surface spire dome"""
)

# Verbs, in their plain form unless they are participles.

# After a noun, these are verbs, though they could be nouns: "the kite soars above".
ACTIONS = listed(
    """stand sit lie lay hang rest perch graze walk run ride hold carry wear eat drink play jump
    soar float fly swim sleep look watch gaze stare lean wait pose throw catch kick pull push climb
    drive sail glide stretch rise grow flow loom dominate feature show capture surround bend roam
    hover peek smile"""
)
SEEN = listed("seen visible shown captured pictured depicted observed found spotted present")
SHOWING = listed("show capture depict feature present portray display showcase reveal")
# A writer's thoughts follow these, and no relation.
COMMENTING = listed(
    """suggest evoke indicate imply convey enhance contribute exude hint contrast complement
    emphasize highlight lend invite embody symbolize represent signify reinforce accentuate
    encapsulate resemble ensure speak remind allow appear seem demonstrate illustrate echo juxtapose
    underscore testify promise belie harmonize blend match punctuate"""
)
STANDING_OUT = listed("stands_out stand_out standing_out set_against")
DOING_OR_COMMENTING = listed("add create provide offer give make serve draw form bring tell")
# What a long description's other verbs say is mostly figurative: "a tower guards the town".
LITERAL = ACTIONS - listed("stretch rise flow loom dominate wait feature show capture") | listed(
    """have park place mount attach cover line cross dock land travel move pass follow chase feed
    hit swing read use touch hug kiss cut cook push lift point surf ski skate skateboard kneel
    crouch seat scatter stack tie strap wrap grip clutch leap herd guide tow sniff lick bite chew
    nestle position locate situate plant affix set tuck pile gather spread lead adorn flank border
    fill contain support reflect face talk speak work type write slice pour wave dress clad drape"""
)
POSSESSION = listed("with has have having had")
HAVING_VERBS = listed(
    """feature boast house include possess comprise full_of complete_with equip_with compose_of
    consist_of characterize_by make_up_of fit_with furnish_with bear sport"""
)
WEARING = listed(
    "drape_in dress_in clad_in clothe_in don don_in cloak_in attire_in outfit_in dress_up_in"
)
EMPTY_PREDICATES = listed("to out up as that in_the_heart_of in_midst_of")
# "covered with" and "covered in" name what does it.
COVERED = listed("covered surrounded lined")
# After a comma, these are still about the thing before it.
DESCRIBING = COVERED - {"surrounded"} | listed(
    """with adorned filled dotted painted topped decorated made speckled marked characterized
    equipped
    composed constructed labeled"""
)
# After these, "by" names a place, and not who did it.
PLACED = listed(
    "parked seated stopped placed located situated docked set stood sat perched gathered posed"
)
# "a dark haired man" has hair.
HAVING = {
    "haired": "hair", "sleeved": "sleeves", "eyed": "eyes", "wheeled": "wheels", "roofed": "roof",
    "legged": "legs", "tailed": "tail", "framed": "frame", "leaved": "leaves", "sleeve": "sleeves",
}  # fmt: skip
LIKE = listed("colored coloured shaped themed filled patterned striped capped framed topped")

# For one word for one thing.

# One thing, though the word is a plural.
ONLY_PLURAL = listed(
    """pants shorts jeans trousers slacks trunks overalls pajamas leggings tights glasses sunglasses
    eyeglasses goggles headphones binoculars scissors tongs pliers stairs bleachers woods fries
    rapids dice graffiti spaghetti"""
)
# Those that the dictionary gets wrong.
SINGULARS = {"people": "person", "leaves": "leaf", "veggies": "veggie", "selfies": "selfie"}
# Before a preposition these tell a state, in the past participle: "parked on", "attached to".
STATES = listed(
    """park attach cover fill dress mount top make stack line surround tie wrap dock connect paint
    print decorate load place display pile arrange perch gather curl tuck locate situate build serve
    pack"""
)
# No box can be drawn around these.
NO_THINGS = SETTINGS - {"top"} | listed(
    """something anything everything nothing thing object item stuff other one another area place
    scene view image way time air midair mid-air group couple pair lot kind type part half trick
    stunt motion action direction attention position fun turn clothing clothes outfit picture photo
    photograph event look surface white black red green blue brown yellow pink purple gray grey
    tan"""
)
# Alone, these tell of no relation that can be seen.
NO_RELATIONS = ABSTRACT_PREPOSITIONS | listed(
    "to of as from is up down out doing getting appearing seeming trying looking going"
)
