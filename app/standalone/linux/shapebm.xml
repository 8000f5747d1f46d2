<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-shapebm">
    <comment>ShapeBM document</comment>
    <sub-class-of type="application/zip"/>
    <icon name="shapebm"/>
    <glob pattern="*.shapebm"/>
  </mime-type>
</mime-info>
