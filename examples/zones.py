"""Service zones: no zone has more than 2,000 parcels a day, or a stop over 40 km from its depot.

The stops are made up, and lie on both sides of the date line.
"""

import numpy as np

import bisectkm

rng = np.random.default_rng(0)
towns = np.array([(-18.1, 178.4), (-17.7, 177.5), (-16.5, 179.4), (-16.8, 180.0)])
stops = rng.normal(towns.repeat(500, axis=0), 0.15)  # Latitude and longitude.
stops[:, 1] = (stops[:, 1] + 180) % 360 - 180
parcels = rng.integers(1, 20, len(stops))

zones = bisectkm.kmeans(stops, weights=parcels, metric="haversine", max_size=2000, max_radius=40)

km = zones.distances(stops, zones.labels)
print("zone  latitude  longitude  stops  parcels  farthest km")
for zone, (latitude, longitude) in enumerate(zones.centers):
    print(
        f"{zone:4}  {latitude:8.2f}  {longitude:9.2f}  {zones.sizes[zone]:5}"
        f"  {zones.weights[zone]:7.0f}  {km[zones.labels == zone].max():11.1f}"
    )

print("A new stop at 16.8 S, 179.9 W joins zone", zones.predict([(-16.8, -179.9)])[0])

crews = bisectkm.kmeans(stops, 7, metric="haversine", balanced=True)
print("Stops for each of 7 crews:", *crews.sizes)
