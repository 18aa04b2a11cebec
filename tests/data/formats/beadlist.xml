<?xml version="1.0" encoding="utf-8"?>
<ArrayOfInt2 xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
  <Int2><x>100</x><y>200</y></Int2>
  <Int2>
    <x>30</x>
    <y>40</y>
  </Int2>
</ArrayOfInt2>
