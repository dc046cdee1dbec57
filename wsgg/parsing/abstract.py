"""Nouns that no box can hold: a mood, a sense of warmth, the composition."""

import functools
import re

from wsgg.parsing.lexicon import listed

_LISTED = listed(
    """accent act action addition adventure aesthetic afternoon age aim allure ambiance ambience
    angle anticipation anything appeal architecture array artistry aspect atmosphere attitude aura
    autumn awe backdrop background balance beacon beauty blend blur bond boundary bounty breeze brim
    burst bustle calm canvas care centerpiece chance change chaos characteristic charm choice chorus
    circumstance cityscape climate close-up closeup clue color colour combination comfort companion
    company comparison component composition concept content context contrast count country course
    culture curve custom dance dash dawn day daylight daytime depiction depth detail disarray
    distance drama dream dusk duty dynamic each ease echo effect effort element embrace emotion
    emphasis energy engineering ensemble enthusiasm entirety environment era essential evening event
    everything evidence example expanse expression fact fashion feat feature feel feeling few finish
    flair flight flow flurry focus foreground form freedom freeze-frame freshness fun future gateway
    gaze glance gleam glimpse glory glow goal grace grandeur grip guard half-way harmony haven heart
    height heritage highlight hint history homage hope hour hue hustle hygiene idea image impact
    insight instant intent interest interior interplay intimacy intrigue journey joy kaleidoscope
    knowledge landmark landscape language layout lead least legacy leisure length lens life location
    look love magic majority maneuver manner marvel matter meaning medley melody member memory
    message microcosm mid-air mid-flight midair midst mix mixture moment mood morning mosaic motif
    motion move murmur mystery narrative nature need network night nighttime nostalgia note nothing
    notice novelty object observer occupant ode one opulence order other outline overall pace
    palette peace period perspective place planning play point pop portrayal pose posture power
    pride process progress promise proof prospect protagonist prowess purpose quality quiet radiance
    reach refuge relief remainder reminder resolve respite rest retreat rhythm riot role routine
    rush rustle safety scale scene scenery scheme season sense sentinel setting setup shade shape
    sheen shimmer shine shot show sight size skill snapshot solitude sound source space sparkle
    spectacle spectrum speed spirit splash splendor sport sprawl stance state story strength style
    subject success summer sunshine surrounding surroundings symmetry symphony sync tableau take
    tale tapestry task term terms texture theme thing thought threat three thrill time tinge tint
    tone touch trace tradition travel tribute trust turn two type urgency use value variety vibe
    view viewer viewpoint vigil vigor visible vista warmth watchfulness way wealth wearer weather
    whimsy whisper whole wild winter witness wonder wonderland world year"""
)
_ENDING = re.compile(r"\w{3}(ness|ity|ism|ance|ence|ancy|ency|tion|sion|ment|tude|ship)$")
_DESPITE_ENDING = listed(
    """advertisement ambulance ammunition apartment appliance arrangement attachment attraction
    audience basement battlement battleship business caption carnation celebrity compartment
    condiment congregation construction decoration department document electricity embankment
    entrance equipment establishment exhibition facility formation foundation garment harness
    illustration implement inscription installation instrument intersection junction lioness mansion
    medallion medication monument ointment ornament parchment partition pavement plantation
    playstation protection reflection residence section settlement spaceship station substance
    television university vanity vegetation warship wilderness workstation"""
)


@functools.lru_cache(maxsize=2**16)
def is_abstract(noun: str) -> bool:
    """For a noun in the singular. One that we don't know is taken for a thing."""
    return noun in _LISTED or (bool(_ENDING.search(noun)) and noun not in _DESPITE_ENDING)
