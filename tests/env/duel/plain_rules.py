"""Duel's rules as the manual states them, on snapshots and card files. Slow, and free of the compiled code's tables."""

import copy

MOST = 6
REACHABLE = ("own1", "own2", "center1", "center2", "center3")
SWAPS = [(home, center) for home in ("own1", "own2", "rival1", "rival2") for center in REACHABLE[2:]]


class Table:
    def __init__(self, game, snapshot):
        self.game, self.now = game, copy.deepcopy(snapshot)
        self.asks = game.options.get("optional_energy") == "ask"
        self.seat = seat = snapshot["player"]
        self.me, self.rival = self.now["characters"][seat], self.now["characters"][1 - seat]
        self.mine, self.theirs = self.now["inventories"][seat], self.now["inventories"][1 - seat]

    def place(self, slot):
        homes = self.now["homes"]
        rows = {"own": homes[self.seat], "center": self.now["center"], "rival": homes[1 - self.seat]}
        return rows[slot[:-1]], int(slot[-1]) - 1

    def card(self, slot):
        row, index = self.place(slot)
        return row[index]

    def facing(self, slot):
        printed = self.game.cards.card(self.card(slot))
        return printed.top if self.now["top_faces"][self.card(slot)] == self.seat else printed.bottom

    def has_free_swap(self):
        return self.me == "guild_master" and not self.now["ability_used"]

    def given(self, action):
        return {item: n for item, n in action.give.items() if (self.me, item) != ("trader", "energy")}

    def allows(self, action):
        if action.type == "trade":
            give, get = self.given(action), action.get
            return (
                holds(self.mine, give) and holds(self.theirs, get) and fits(self.mine, get) and fits(self.theirs, give)
            )
        paid = {item: count - action.pay.get(item, 0) for item, count in self.mine.items()}
        in_full = {
            "pay": holds(self.mine, action.pay),
            "gain": fits(paid, action.gain),
            "take": holds(self.theirs, action.take) and fits(paid, action.take),
            "rival_gains": fits(self.theirs, action.rival_gains),
            "rival_loses": holds(self.theirs, action.rival_loses),
        }
        return all(in_full[key] for key in ("pay", *action.required, *["gain"] * (action.type == "transmute")))

    def on_offer(self, seat):
        if self.now["characters"][seat] == "thief":
            return min(1, self.now["inventories"][1 - seat]["energy"])
        return min(5, MOST - self.now["inventories"][seat]["energy"])

    def legal(self):
        now = self.now
        if now["winner"] is not None or now["turn"] == self.game.options["max_turns"]:
            return set()
        if now.get("asked"):
            return {"decline_energy", *(f"take_energy {n + 1}" for n in range(self.on_offer(self.seat)))}
        swaps = [" ".join(pair) for pair in SWAPS if not any(self.card(slot) in now["locked"] for slot in pair)]
        moves = {f"free_swap {pair}" for pair in swaps if self.has_free_swap()}
        if not now["rotated"]:
            if self.me == "chemist" and not now["ability_used"] and self.mine["energy"] >= 1:
                moves.add("ability")
            return moves | {f"rotate {slot}" for slot in REACHABLE if self.card(slot) != now["token"]}
        return moves | (self.paid_actions(swaps) if now["actions_left"] else {"end_turn"})

    def paid_actions(self, swaps):
        moves = {f"swap {pair}" for pair in swaps}
        for slot in REACHABLE:
            if self.card(slot) not in self.now["played"]:
                moves |= {f"play {slot} {n}" for n, action in enumerate(self.facing(slot), 1) if self.allows(action)}
        transmutes = self.game.cards.transmutes_of(self.me)
        moves |= {f"transmute {n}" for n, action in enumerate(transmutes, 1) if self.allows(action)}
        can_smelt = self.me == "smelter" and self.mine["silver"] >= 1 and fits(self.mine, {"copper": 4})
        if (self.me == "miner" or can_smelt) and not self.now["ability_used"]:
            moves.add("ability")
        return moves or {"end_turn"}

    def play(self, move):
        """The snapshot after a legal move."""
        now = self.now
        if move.kind == "rotate":
            now["token"], now["rotated"] = self.card(move.slots[0]), True
            now["top_faces"][now["token"]] ^= 1
        elif move.kind in ("swap", "free_swap"):
            (home, i), (center, j) = map(self.place, move.slots)
            home[i], center[j] = center[j], home[i]
            now["swapped"] = sorted({*now["swapped"], home[i], center[j]})
        elif move.kind == "play":
            now["played"] = sorted([*now["played"], self.card(move.slots[0])])
            self.resolve(self.facing(move.slots[0])[move.number - 1])
        elif move.kind == "transmute":
            self.resolve(self.game.cards.transmutes_of(self.me)[move.number - 1])
        elif move.kind == "ability":
            changes = {
                "chemist": {"energy": -1, "lead": 1},
                "miner": {"lead": 3},
                "smelter": {"silver": -1, "copper": 4},
            }
            gain(self.mine, changes[self.me])
        elif move.kind != "end_turn":
            self.take_energy(self.seat, move.number or 0)
            now["asked"], now["player"] = False, now["active"]

        now["ability_used"] |= move.kind in ("ability", "free_swap")
        now["actions_left"] -= move.kind in ("swap", "play", "transmute") or (
            move.kind == "ability" and self.me != "chemist"
        )
        is_spent = now["rotated"] and not now["actions_left"] and not Table(self.game, now).has_free_swap()
        if move.kind == "end_turn" or (is_spent and now["winner"] is None and not now.get("asked")):
            self.end_turn()
        return now

    def resolve(self, action):
        give = self.given(action)
        stolen = {item: min(n, self.theirs[item]) for item, n in action.take.items()}
        for lost in (action.pay, give):
            lose(self.mine, lost)
        for lost in (action.rival_loses, action.get, stolen):
            lose(self.theirs, lost)
        for gained in (action.gain, action.get, stolen):
            gain(self.mine, gained)
        for gained in (action.rival_gains, give):
            gain(self.theirs, gained)
        if "gold" in action.gain:
            self.now["winner"] = self.seat
        if self.rival == "craftsman" and action.type == "transmute" and "energy" in action.pay:
            gain(self.theirs, {"energy": 1})
        if self.me == "thief" and action.type == "steal":
            self.offer_energy(self.seat)
        if self.me == "silversmith" and action.type in ("transmute", "trade") and "silver" in action.gain | action.get:
            self.offer_energy(self.seat)
        if self.rival == "silversmith" and "silver" in give:
            self.offer_energy(1 - self.seat)

    def offer_energy(self, seat):
        if not self.asks:
            self.take_energy(seat, self.on_offer(seat))
        elif self.on_offer(seat) and self.now["winner"] is None:
            self.now["asked"], self.now["player"] = True, seat

    def take_energy(self, seat, amount):
        gain(self.now["inventories"][seat], {"energy": amount})
        if self.now["characters"][seat] == "thief":
            lose(self.now["inventories"][1 - seat], {"energy": amount})

    def end_turn(self):
        now, seat = self.now, 1 - self.now["player"]
        now |= {"locked": now["swapped"], "swapped": [], "played": [], "turn": now["turn"] + 1, "player": seat}
        now |= {"rotated": False, "ability_used": False, "actions_left": 3} | ({"active": seat} if self.asks else {})
        if now["characters"][seat] == "mage":
            gain(now["inventories"][seat], {"energy": 1})


def holds(inventory, amounts):
    return all(inventory[item] >= n for item, n in amounts.items())


def fits(inventory, amounts):
    return all(inventory[item] + n <= MOST for item, n in amounts.items() if item != "gold")


def gain(inventory, amounts):
    for item in inventory:
        inventory[item] = max(0, min(MOST, inventory[item] + amounts.get(item, 0)))


def lose(inventory, amounts):
    gain(inventory, {item: -n for item, n in amounts.items()})
