"""The groups that the task sorts cultures into."""

GROUPS = {
    "Old Nations": "valyrian, first men, andal, andals, rhoynar",
    "the North": "northmen, northern mountain clans, crannogmen",
    "the Iron Islands": "ironborn, ironmen",
    "the Mountain and the Vale": "valemen, vale, vale mountain clans, sistermen",
    "the Isles and Rivers": "riverlands, rivermen",
    "the Rock": "westerman, westermen, westerlands",
    "the Stormlands": "stormlander, stormlands",
    "the Reach": "reach, reachmen, the reach",
    "Dorne": "dornish, dornishmen, dorne",
    "Essos Nations": "astapor, astapori, braavosi, braavos, tyroshi, lysene, lyseni, myrish, pentoshi, "
    "qartheen, qarth, dothraki, lhazarene, lhazareen, meereen, meereenese, norvoshi, qohor, summer isles, "
    "summer islands, summer islander, asshai, asshai'i, norvos, ghiscari, ghiscaricari",
    "Other Nations": "ibbenese, westeros, free folk, wildling, wildlings, naathi",
}
GROUP_OF = {culture: group for group, cultures in GROUPS.items() for culture in cultures.split(", ")}
